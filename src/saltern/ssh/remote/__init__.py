"""What runs on the host. It is always the controller's own release."""
