"""Keys, signing requests and certificates. Only the modules inside import `cryptography`."""
