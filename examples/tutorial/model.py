"""A stand-in for a language model, so that the tutorial runs offline."""

import re


def answer(instructions: str, request: str) -> str:
    """Follows the `refunds` skill, by comparing the order's age with the skill's limit."""
    limit, age = (int(re.findall(r"(\d+) days", text)[0]) for text in (instructions, request))
    return "A refund" if age <= limit else "Store credit"
