"""The loop from observed runs to learned skills."""
