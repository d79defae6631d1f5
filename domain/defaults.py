"""The settings of learning, kept apart so that naming them loads none of it."""

AUTO_PROPOSE_THRESHOLD = 5
UNUSED_DAYS = 30
