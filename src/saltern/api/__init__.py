"""salt-api: Salt's REST interface. It passes tokens to the master, which decides."""
