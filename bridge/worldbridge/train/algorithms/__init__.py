"""What the runner asks of an algorithm, and those that need only NumPy."""
