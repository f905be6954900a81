"""Scores with their intervals, and figures."""
