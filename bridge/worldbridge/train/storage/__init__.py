"""A run's files: its checkpoint, its state, its result and its world's identity."""
