"""Stored embeddings: add, search, link and forget."""
