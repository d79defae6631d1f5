"""The skill folders on disk."""
