"""The settings of learning, kept apart so that naming them loads none of it."""

AUTO_PROPOSE_THRESHOLD = 5
MIN_RUNS = 3  # anything rarer is taken for coincidence
UNUSED_DAYS = 30
