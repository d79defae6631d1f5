"""Typed results and errors, as the dictionaries that a manager returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from skilltrail.domain.errors import NO_ACCESS, SkillError, StoreError
from skilltrail.domain.results import Outcome
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.logs import log

if TYPE_CHECKING:
    from skilltrail.repository import SkillRepository
    from skilltrail.types import Preview

_MAX_CAUSE_LENGTH = 300  # A provider's error can hold its whole response.

Answer = dict[str, Any]
P = ParamSpec("P")
T = TypeVar("T")


def failure(error: SkillError) -> Answer:
    """The answer for a refusal."""
    return {"success": False, "error": redact_text(str(error))}


def with_status(outcome: Outcome) -> Answer:
    """The answer for a proposal that was made or decided."""
    answer = {"success": True, "skill": outcome.name, "status": outcome.status, "id": outcome.id}
    return answer | {"note": outcome.note} if outcome.note else answer


def diff_answer(repository: SkillRepository, preview: Preview) -> Answer:
    """A proposal with its diff, findings, review and thread, and what changed since the actor last looked."""
    proposal = preview.proposal
    interdiff = repository.interdiff(proposal.id)
    return {
        "success": True,
        **preview.as_dict(repository.findings(preview)),
        "review": repository.review_state(proposal).as_dict(),
        "thread": [entry.as_dict() for entry in repository.thread(proposal.id)],
        "interdiff": interdiff and interdiff.as_dict(),
    }


def answering(method: Callable[P, T]) -> Callable[P, T | Answer]:
    """Makes a refusal an answer instead of an exception."""

    @wraps(method)
    def answer(*args: P.args, **kwargs: P.kwargs) -> T | Answer:
        try:
            return method(*args, **kwargs)
        except SkillError as error:
            return failure(error)
        except OSError as error:
            return failure(StoreError(f"{error.filename or 'The disk'}: {error.strerror or error}."))

    return answer


def or_else(
    default: Callable[[], T], consequence: str, *errors: type[Exception]
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Logs `errors`, or else a store that fails or refuses, for a call whose result has no place for one."""

    def decorate(method: Callable[P, T]) -> Callable[P, T]:
        @wraps(method)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            with logging_failure(consequence, *errors or NO_ACCESS):
                return method(*args, **kwargs)
            return default()

        return call

    return decorate


@contextmanager
def logging_failure(consequence: str, *errors: type[Exception]) -> Iterator[None]:
    """Logs `errors`, or else any exception, instead of raising."""
    caught = errors or (Exception,)
    try:
        yield
    except caught as error:
        log_failure(consequence, error)


def log_failure(consequence: str, error: Exception) -> str:
    """Logs what is not worth breaking an agent's run for, and returns the cause, redacted."""
    is_ours = isinstance(error, SkillError)
    cause = redact_text(str(error)) if is_ours else redact_text(repr(error))[:_MAX_CAUSE_LENGTH]
    log.warning("%s %s", consequence, cause)
    return cause
