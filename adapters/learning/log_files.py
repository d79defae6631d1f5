"""Observes the runs in log files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from skilltrail.adapters.learning.logs import read_log
from skilltrail.adapters.learning.models import author_for
from skilltrail.domain.actors import Actor
from skilltrail.domain.defaults import AUTO_PROPOSE_THRESHOLD
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.learning.runs import Run
from skilltrail.logs import log
from skilltrail.service.library import Library
from skilltrail.service.observing import Observer
from skilltrail.service.proposing import learn


class Counts(NamedTuple):
    observed: int
    known: int


def observe_logs(library: Library, agent: Actor, paths: Iterable[Path]) -> Counts:
    """Every file is read before any run is recorded, and mining waits until all are."""
    observer = Observer(library)
    runs = [run for path in paths for run in _runs_in(path, observer)]
    observed, is_due = 0, False
    for run in runs:
        if not observer.has_seen(agent, run.id):
            is_due |= observer.observe(agent, run, AUTO_PROPOSE_THRESHOLD)
            observed += 1
    if is_due:
        learn(library, agent, author_for(None), AUTO_PROPOSE_THRESHOLD)
    return Counts(observed, len(runs) - observed)


def _runs_in(path: Path, observer: Observer) -> list[Run]:
    runs, cut_off_line = read_log(path)
    if cut_off_line:
        log.warning("%s: line %d is unfinished, so it was left out.", path, cut_off_line)
    try:
        return [
            observer.run_of([call._asdict() for call in run.calls], run.succeeded, run.task, run.id)
            for run in runs
        ]
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: {error}") from error
