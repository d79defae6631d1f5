"""The write path: one command, from the lock to the commit."""
