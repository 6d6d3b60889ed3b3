"""SELinux: its mode, booleans, policy modules, and the labels of files and ports."""
