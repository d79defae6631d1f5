"""Observes the runs in log files."""

from collections.abc import Iterable
from pathlib import Path

from skilltrail.adapters.learning.logs import LoggedCall, read_log
from skilltrail.adapters.learning.models import author_for
from skilltrail.domain.actors import Actor
from skilltrail.domain.defaults import AUTO_PROPOSE_THRESHOLD
from skilltrail.domain.errors import InvalidInputError
from skilltrail.logs import log
from skilltrail.repository import SkillRepository


def observe_logs(
    repository: SkillRepository, agent: Actor, paths: Iterable[Path], *, record_prompts: bool = False
) -> tuple[int, int]:
    """Observes the runs in logs, and returns how many were new and how many were known.

    Every file is read before any run is recorded, and mining comes last.
    A run keeps the start of its prompt only with `record_prompts`.
    """
    observer, runs = repository.learning.observer, []
    for path in paths:
        logged, cut_off_line = read_log(path)
        if cut_off_line:
            log.warning("%s: line %d is unfinished, so it was left out.", path, cut_off_line)
        try:
            for it in logged:
                calls, task = map(LoggedCall._asdict, it.calls), it.task if record_prompts else None
                runs.append((observer.run_of(calls, it.succeeded, task, it.id), it.is_labelled))
        except InvalidInputError as error:
            raise InvalidInputError(f"{path}: {error}") from error
    observed, is_due = 0, False
    for run, is_labelled in runs:
        if not (is_labelled and observer.has_seen(agent, run.id)) and (new := observer.unseen(agent, run)):
            is_due |= observer.observe(agent, new, AUTO_PROPOSE_THRESHOLD)
            observed += 1
    if is_due:
        repository.learning.learn(agent, author_for(None), AUTO_PROPOSE_THRESHOLD)
    return observed, len(runs) - observed
