"""Pictures, and the data sets that list them."""
