"""Resumable training on Accelerate."""
