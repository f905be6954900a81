"""Beam search that records its every step."""
