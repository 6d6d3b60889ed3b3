"""The stored configuration of interfaces and routes, for whichever system the host has."""
