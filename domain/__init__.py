"""Events, the Skill aggregate and the pure rules. Nothing here does I/O."""
