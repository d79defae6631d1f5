"""Observes the runs in log files."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skilltrail.adapters.learning.logs import read_log
from skilltrail.adapters.learning.logs_messages import LoggedCall
from skilltrail.adapters.learning.models import author_for
from skilltrail.domain.actors import Actor
from skilltrail.domain.defaults import AUTO_PROPOSE_THRESHOLD
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.learning.runs import Run
from skilltrail.logs import log
from skilltrail.projections.tallies import Tallies
from skilltrail.service.learning.observing import Observer
from skilltrail.service.learning.proposer import learn
from skilltrail.service.library import Library
from skilltrail.service.ports import UnreachableError


class Counts(NamedTuple):
    observed: int
    known: int


def observe_logs(
    library: Library, agent: Actor, paths: Iterable[Path], *, record_prompts: bool = False
) -> Counts:
    """Every file is read before any run is recorded, and mining waits until all are.

    A run keeps the start of its prompt only with `record_prompts`.
    """
    observer = Observer(library)
    runs = [run for path in paths for run in _runs_in(path, observer, record_prompts)]
    observed, is_due = 0, False
    for logged, is_labelled in runs:
        run: Run | None = logged
        while run and observer.has_seen(agent, run.id):
            run = None if is_labelled else _if_another(run, agent, library)
        if run:
            is_due |= observer.observe(agent, run, AUTO_PROPOSE_THRESHOLD)
            observed += 1
    if is_due:
        learn(library, agent, author_for(None), AUTO_PROPOSE_THRESHOLD)
    return Counts(observed, len(runs) - observed)


def _if_another(run: Run, agent: Actor, library: Library) -> Run | None:
    """A job with a fixed prompt begins each of its logs alike, so only later calls tell its runs apart."""
    with suppress(UnreachableError):
        namesake = Tallies(library.store.usage).run(agent.name, run.id)
        return namesake and run.told_apart_from(namesake)
    return None


def _runs_in(path: Path, observer: Observer, record_prompts: bool) -> list[tuple[Run, bool]]:
    """Each with whether the log gave it an id."""
    runs, cut_off_line = read_log(path)
    if cut_off_line:
        log.warning("%s: line %d is unfinished, so it was left out.", path, cut_off_line)
    try:
        return [
            (
                observer.run_of(
                    map(LoggedCall._asdict, run.calls),
                    run.succeeded,
                    run.task if record_prompts else None,
                    run.id,
                ),
                run.is_labelled,
            )
            for run in runs
        ]
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: {error}") from error
