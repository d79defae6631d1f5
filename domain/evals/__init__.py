"""Rules for evals: the cases that a skill ships, and the verdict on their runs."""
