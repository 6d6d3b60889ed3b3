"""The gate, and the handlers of what nodes and operators ask the master for."""
