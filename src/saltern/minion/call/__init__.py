"""`salt-call`: running one function in the caller's own process."""
