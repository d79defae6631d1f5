"""Observes the runs in log files."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from skilltrail.adapters.learning.logs import read_log
from skilltrail.adapters.learning.models import author_for
from skilltrail.domain.actors import Actor, agent_named
from skilltrail.domain.defaults import AUTO_PROPOSE_THRESHOLD
from skilltrail.domain.errors import InvalidInputError
from skilltrail.logs import log
from skilltrail.repository import SkillRepository


class RunCounts(NamedTuple):
    """How many of an agent's runs were new, and how many had been observed before."""

    observed: int
    known: int


def observe_logs(
    repository: SkillRepository,
    agent: Actor,
    paths: Iterable[Path],
    *,
    record_prompts: bool = False,
    agents_in_log: bool = False,
) -> dict[Actor, RunCounts]:
    """Observes the runs in logs as the agent's or, with `agents_in_log`, as those of any that a row names.

    Every file is read before any run is recorded, and mining comes last.
    A run keeps the start of its prompt only with `record_prompts`.
    """
    observer, runs = repository.learning.observer, []
    for path in paths:
        logged, left_out = read_log(path)
        for sentence in left_out:
            log.warning("%s: %s", path, sentence)
        try:
            for it in logged:
                owner = agent_named(it.agent) if agents_in_log and it.agent else agent
                observer.check_may_observe(owner)
                calls, task = (call._asdict() for call in it.calls), it.task if record_prompts else None
                runs.append((owner, observer.run_of(calls, it.succeeded, task, it.id), it.is_labelled))
        except InvalidInputError as error:
            raise InvalidInputError(f"{path}: {error}") from error
    observed, due = Counter[Actor](), set[Actor]()
    for owner, run, is_labelled in runs:
        if not (is_labelled and observer.has_seen(owner, run.id)) and (new := observer.unseen(owner, run)):
            observed[owner] += 1
            if observer.observe(owner, new, AUTO_PROPOSE_THRESHOLD):
                due.add(owner)
    for owner in filter(due.__contains__, observed):
        repository.learning.learn(owner, author_for(None), AUTO_PROPOSE_THRESHOLD)
    read = Counter(owner for owner, _, _ in runs) or {agent: 0}
    return {owner: RunCounts(observed[owner], count - observed[owner]) for owner, count in read.items()}
