"""Typed results and errors, as the dictionaries that a manager returns."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from skilltrail.domain.errors import NO_ACCESS, SkillError, StoreError
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.logs import log

_MAX_CAUSE_LENGTH = 300  # A provider's error can hold its whole response.

Answer = dict[str, Any]
P = ParamSpec("P")
T = TypeVar("T")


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
        except OSError as error:
            return failure(StoreError(f"{error.filename or 'The disk'}: {error.strerror or error}."))

    return answer


def or_else(default: Callable[[], T], consequence: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """For a call whose result has no place for an error: a store that fails or refuses is logged."""

    def decorate(method: Callable[P, T]) -> Callable[P, T]:
        @wraps(method)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            try:
                return method(*args, **kwargs)
            except NO_ACCESS as error:
                log_failure(consequence, error)
                return default()

        return call

    return decorate


def log_failure(consequence: str, error: Exception) -> str:
    """For what is not worth breaking an agent's run for. Returns the cause, redacted."""
    is_ours = isinstance(error, SkillError)
    cause = redact_text(str(error)) if is_ours else redact_text(repr(error))[:_MAX_CAUSE_LENGTH]
    log.warning("%s %s", consequence, cause)
    return cause
