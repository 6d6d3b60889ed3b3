"""File systems and the devices under them."""
