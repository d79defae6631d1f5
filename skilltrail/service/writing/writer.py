"""Runs commands against the history: lock, load, decide, append."""

from __future__ import annotations

from collections.abc import Sequence

from skilltrail.domain import commands
from skilltrail.domain.actors import Actor
from skilltrail.domain.clock import now
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import (
    SkillError,
    StoreError,
)
from skilltrail.domain.records import Fact, Head, sealed
from skilltrail.domain.results import Outcome
from skilltrail.domain.skill import Skill
from skilltrail.projections.views import Views
from skilltrail.service.ports import Ledger, Receipt, Request, Requests
from skilltrail.service.writing.deciding import Decider
from skilltrail.service.writing.erasure import Holders


class Writer:
    """`nearby` is a copy of the ledger to scan instead of it, level for as long as its lock is held."""

    def __init__(
        self, ledger: Ledger, views: Views, requests: Requests, max_pending: int, nearby: Ledger | None = None
    ) -> None:
        self._ledger = ledger
        self._requests = requests
        self._views = views
        self._holders = Holders(views, nearby or ledger)
        self._decider = Decider(ledger, views, self._holders, max_pending)

    def execute(
        self, batch: Sequence[commands.AnyCommand], actor: Actor, request: Request | None = None
    ) -> Receipt:
        if any(isinstance(command, commands.Delete) and command.hard for command in batch):
            # The first time, this reads the whole history, which must not happen under the lock.
            self._holders.catch_up()
        with self._ledger.transaction():
            if request and (earlier := self._requests.recall(actor, request)):
                return earlier
            receipt = self._execute(batch, actor)
            if request and receipt.positions:
                self._requests.remember(actor, request, receipt)
            return receipt

    def _execute(self, batch: Sequence[commands.AnyCommand], actor: Actor) -> Receipt:
        results: list[Outcome | SkillError] = []
        erased = False
        start = head = self._checked_head()
        for command in batch:
            contents = Contents(self._views.blob)
            try:
                skill, decision = self._decider.decide(command, actor, contents)
            except StoreError:
                raise
            except SkillError as error:
                results.append(error)
                continue
            results.append(decision.result)
            if decision.facts:
                head = self._append(skill, decision.facts, head, contents)
                erased |= any(fact.event.erasures() for fact in decision.facts)
        return Receipt(results, range(start.position + 1, head.position + 1), erased)

    def _checked_head(self) -> Head:
        head = self._ledger.head()
        if (seen := self._views.position()) != head.position:
            raise StoreError(
                f"The history ends at {head.position} but its views at {seen}; run `skilltrail verify`."
            )
        return head

    def _append(self, skill: Skill, facts: Sequence[Fact], head: Head, contents: Contents) -> Head:
        batch, moment = [], now()
        named: set[str] = set()
        for version, fact in enumerate(facts, skill.version + 1):
            batch.append(sealed(fact, skill.key, version, head, moment))
            head = batch[-1].record.head
            named |= batch[-1].record.blobs(contents)
        # What no record names could never be found again to be erased.
        self._ledger.append(
            batch, {digest: blob for digest, blob in contents.added.items() if digest in named}
        )
        return head
