"""Where the history and the usage log are kept."""
