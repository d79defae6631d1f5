"""The outside world, and the wiring that joins it to the service."""
