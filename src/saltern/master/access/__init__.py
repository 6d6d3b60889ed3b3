"""`external_auth`: passwords, tokens, and what their holders see. Imported only if it is set."""
