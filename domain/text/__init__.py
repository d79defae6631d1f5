"""Rules about a skill's text: reading, patching, merging and comparing it."""
