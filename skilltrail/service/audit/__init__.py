"""Questions about the past, and following the present."""
