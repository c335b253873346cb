"""The HTTP API, by view."""
