"""Network devices, through NAPALM. Results are {"out": ..., "result": ..., "comment": ...}."""
