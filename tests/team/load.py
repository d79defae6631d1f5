"""A client that keeps writing. It has a module of its own so that its process starts quickly."""

import time
from itertools import count
from typing import NamedTuple

from skilltrail import SkillRepository
from skilltrail.domain.errors import UnreachableError
from skilltrail.service.tracing import record_use


class Report(NamedTuple):
    # Each as (event, skill).
    acknowledged: list
    uses: int
    refusals: int


def write_until_told(author, reviewer, number, done, stop, results):
    acknowledged, refusals = [], []

    def insist(write, *arguments):
        """Were a write applied although it was reported as not made, the retry would fail or double it."""
        while True:
            try:
                return write(*arguments)
            except UnreachableError as error:
                if error.uncertain:
                    raise
                refusals.append(error)
                time.sleep(0.05)

    with SkillRepository(**author) as agent, SkillRepository(**reviewer) as person:
        for round_ in count(1):
            name = f"skill-{number}-{round_}"
            proposal = insist(agent.create, name, "Text.")
            landed = insist(person.approve, proposal.id)
            record_use(agent._library, landed.key, landed.revision, landed.digest)
            acknowledged += [(event, name) for event in ("proposed", "approved", "created")]
            done[number] = round_
            if stop.is_set():
                break
    results.put(Report(acknowledged, round_, len(refusals)))
