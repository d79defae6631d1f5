"""Skills inside agents: managers, tools and integrations."""
