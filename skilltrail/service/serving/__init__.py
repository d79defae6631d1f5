"""What agents are offered: the catalog, the prompt and search."""
