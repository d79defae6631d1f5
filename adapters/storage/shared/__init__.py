"""This machine's copy of a shared store, whatever is behind it."""
