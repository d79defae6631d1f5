"""Rules for learning skills from runs, and for judging how they fare."""
