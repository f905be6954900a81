"""Queues, shared runs and ZeroGPU."""
