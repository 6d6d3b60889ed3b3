"""The Apache HTTP server."""
