"""The methods of `Gallery`, by subject."""
