"""A shared store in PostgreSQL."""
