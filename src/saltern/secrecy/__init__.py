"""What is secret, and how it is kept out of whatever is stored, logged or broadcast."""

MASK = "**********"
