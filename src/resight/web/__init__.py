"""A page and an HTTP API over a gallery."""
