"""Typed results and errors, as the dictionaries that a manager returns."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from skilltrail.domain.errors import SkillError
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.logs import log

_MAX_CAUSE_LENGTH = 300  # A provider's error can hold its whole response.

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


def log_failure(consequence: str, error: Exception) -> str:
    """For what is not worth breaking an agent's run for. Returns the cause, redacted."""
    is_ours = isinstance(error, SkillError)
    cause = redact_text(str(error)) if is_ours else redact_text(repr(error))[:_MAX_CAUSE_LENGTH]
    log.warning("%s %s", consequence, cause)
    return cause
