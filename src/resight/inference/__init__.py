"""From pictures to embeddings, here or in an exported file."""
