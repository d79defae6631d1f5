"""What is derived from the history, and can be made again from it."""
