"""Maps of where a model looked, and scores of how far to believe them."""
