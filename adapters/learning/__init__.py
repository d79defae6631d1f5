"""Observing runs, drafting candidates and executing learned skills."""
