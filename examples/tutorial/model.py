"""A stand-in for a language model, so that the tutorial runs offline."""

import re


def answer(instructions: str, request: str) -> str:
    """Follows the `refunds` skill, by comparing the order's age with the skill's limit."""
    limit, age = (re.search(r"(\d+) days", text) for text in (instructions, request))
    if not (limit and age):
        return "I do not know"
    return "A refund" if int(age[1]) <= int(limit[1]) else "Store credit"
