"""The providers for Red Hat, SUSE and their relatives."""
