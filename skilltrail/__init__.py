"""An event-sourced repository for AI agents' skills."""
