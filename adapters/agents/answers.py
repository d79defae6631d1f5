"""Typed results and errors, as the dictionaries that a manager returns."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from skilltrail.domain.errors import SkillError
from skilltrail.domain.secrets.redaction import redact_text

Answer = dict[str, Any]
P = ParamSpec("P")


def failure(error: SkillError) -> Answer:
    return {"success": False, "error": redact_text(str(error))}


def answering(method: Callable[P, Answer]) -> Callable[P, Answer]:
    """A refusal becomes an answer instead of an exception."""

    @wraps(method)
    def answer(*args: P.args, **kwargs: P.kwargs) -> Answer:
        try:
            return method(*args, **kwargs)
        except SkillError as error:
            return failure(error)

    return answer
