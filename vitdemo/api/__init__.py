"""The public verbs. Here names, paths and tensors become models and sets, and results come back."""
