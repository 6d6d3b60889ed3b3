"""The encrypted link between a master and its nodes: ZeroMQ CURVE, and the door before it."""
