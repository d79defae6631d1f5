"""Records runs in the usage log. No input of a call gets past this module."""

import hashlib
import json  # orjson refuses the lone surrogates and huge integers that real inputs hold
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache

from skilltrail.domain.actors import Actor, is_agent
from skilltrail.domain.errors import InvalidInputError, NotAllowedError, StoreError, UnreachableError
from skilltrail.domain.learning.patterns import MAX_PENDING
from skilltrail.domain.learning.runs import Run, RunStep, check_duration, check_tool_name, check_turn
from skilltrail.domain.learning.tallies import should_wake
from skilltrail.domain.limits import MAX_RUN_ID_LENGTH
from skilltrail.domain.secrets.redaction import redact, redact_text
from skilltrail.projections.tallies import OBSERVED, Growth, Tallies, event_fields
from skilltrail.service.learning.learned_skills import pending_candidates
from skilltrail.service.library import Library
from skilltrail.service.tracing import record

MAX_CALLS = 10_000
MAX_TASK_LENGTH = 300


class Observer:
    """Records runs in the usage log, and says when it is time to mine them."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._key = library.store.usage.hash_key()
        self._tallies = Tallies(library.store.usage)

    def run_of(self, calls: object, succeeded: object, task: object = None, run_id: object = None) -> Run:
        """Checks what a caller says of a run, hashes its inputs and redacts the rest."""
        if isinstance(calls, str | bytes | Mapping) or not isinstance(calls, Iterable):
            raise InvalidInputError("The calls must be a list, such as [{'tool': 'fetch', 'input': {}}].")
        given = list(calls)
        if len(given) > MAX_CALLS:
            raise InvalidInputError(f"A run has at most {MAX_CALLS:,} calls; observe it in parts.")
        return Run(_run_id(run_id), tuple(map(self._call, given)), _flag(succeeded), _task(task))

    def has_seen(self, agent: Actor, run_id: str) -> bool:
        """Whether a run with this id was observed."""
        with suppress(UnreachableError):  # A repeat that slips through is still tallied only once.
            self._tallies.catch_up()
        return self._tallies.position_of(agent.name, run_id) is not None

    def unseen(self, agent: Actor, run: Run) -> Run | None:
        """A run whose id says only how it began, under an id of its own. None if it was observed already.

        A job with a fixed prompt begins each of its logs alike, so only later calls tell its runs apart.
        """
        if not self.has_seen(agent, run.id):
            return run
        with suppress(UnreachableError):
            namesake = self._tallies.run(agent.name, run.id)
            another = namesake and run.told_apart_from(namesake)
            return another and self.unseen(agent, another)
        return None

    def check_may_observe(self, agent: Actor) -> None:
        """Raises if an agent's token would speak for another agent."""
        own = self._library.actor
        if own.authenticated and is_agent(own.name) and agent.name != own.name:
            raise NotAllowedError(
                f"The token is that of {own.name}; observe under that name, or use a token of {agent.name}."
            )

    def observe(self, agent: Actor, run: Run, threshold: int) -> bool:
        """Records a run, and says whether it is now time to mine the agent's runs."""
        self.check_may_observe(agent)
        record(self._library, OBSERVED, event_fields(agent.name, run))
        try:
            grown = [growth for growth in self._tallies.catch_up() if growth.agent == agent.name]
        except UnreachableError:
            return False  # The run waits on this machine until the shared store is back.
        if not self._tallies.position_of(agent.name, run.id):
            raise StoreError("The run could not be written to the usage log; see `skilltrail status`.")
        if not _wakes(grown, threshold):
            return False
        # A pattern rarer than all those in a full queue would seldom get a place in it.
        is_full = len(pending_candidates(self._library.views, agent.name)) >= MAX_PENDING
        return not is_full or _wakes(grown, max(threshold, self._tallies.weakest(agent.name)))

    def _call(self, call: object) -> RunStep:
        if not isinstance(call, Mapping):
            raise InvalidInputError("A call is a dictionary of tool, input and succeeded.")
        duration, turn = check_duration(call.get("duration_ms")), check_turn(call.get("turn"))
        tool = _redacted_name(check_tool_name(call.get("tool")))
        return RunStep(
            tool, self._hash(call.get("input")), _flag(call.get("succeeded", True)), duration, turn
        )

    def _hash(self, value: object) -> str:
        try:
            text = json.dumps(value, sort_keys=True)
        except (TypeError, ValueError, RecursionError):
            text = json.dumps(redact(value), sort_keys=True)  # This copy is always JSON.
        return hashlib.blake2b(text.encode(), digest_size=16, key=self._key).hexdigest()


_redacted_name = lru_cache(maxsize=1024)(redact_text)


def _wakes(grown: Iterable[Growth], threshold: int) -> bool:
    return any(should_wake(growth.runs, growth.runs_when_mined, threshold) for growth in grown)


def _flag(value: object) -> bool:
    if value not in (True, False):
        raise InvalidInputError("`succeeded` must be True or False.")
    return bool(value)


def _run_id(given: object) -> str:
    if given is None:
        return f"run-{os.urandom(10).hex()}"
    if not isinstance(given, str) or not 0 < len(given) <= MAX_RUN_ID_LENGTH or not given.isprintable():
        raise InvalidInputError(f"A run's id is 1 to {MAX_RUN_ID_LENGTH} printable characters.")
    # Redacted, two ids could become one.
    return given if redact_text(given) == given else f"run-{hashlib.sha256(given.encode()).hexdigest()[:20]}"


def _task(given: object) -> str | None:
    if given is None:
        return None
    if not isinstance(given, str):
        raise InvalidInputError("A run's task is text.")
    # Cut only after redaction, which would not know half a secret.
    return " ".join(redact_text(given).split())[:MAX_TASK_LENGTH] or None
