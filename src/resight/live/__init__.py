"""Lasting ids as people walk by: for your own tracker, and for cameras that resight watches."""
