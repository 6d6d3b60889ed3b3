"""States for keys, signing requests, certificates and revocation lists."""
