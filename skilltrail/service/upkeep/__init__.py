"""Verifying, backing up and purging a store."""
