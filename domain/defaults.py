"""The defaults of settings, kept apart so that naming one loads nothing that uses it."""

# In characters: about 10,000 tokens, or a hundred skills.
PROMPT_BUDGET = 40_000
# In characters: about 30,000 tokens, which holds the largest skill that can be written.
SECTION_BUDGET = 120_000
# The score from which a skill fits a task.
SIMILARITY_THRESHOLD = 0.3
AUTO_PROPOSE_THRESHOLD = 5
MIN_RUNS = 3  # anything rarer is taken for coincidence
UNUSED_DAYS = 30
CHECK_SECONDS = 600
# The most runs of a case on each side, how many run at once, and the time for each.
EVAL_RUNS = 5
EVAL_JOBS = 4
EVAL_SECONDS = 300
