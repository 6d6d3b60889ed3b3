"""The web console: static pages, and the routes that feed them."""
