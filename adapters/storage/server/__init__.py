"""A store behind a team server: the client's side of its API."""
