"""Our checkpoints, and files that hold only weights."""
