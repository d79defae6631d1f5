"""The application service: load, decide, commit, publish."""
