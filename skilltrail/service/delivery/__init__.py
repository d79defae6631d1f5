"""Bringing skills in, and handing them out."""
