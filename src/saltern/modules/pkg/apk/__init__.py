"""The provider for Alpine Linux."""
