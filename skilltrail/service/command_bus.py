"""The command bus: lock, load, handle, append."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial

from skilltrail.domain import commands
from skilltrail.domain.actors import AGENT_PREFIX, Actor, is_agent
from skilltrail.domain.clock import now
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import InvalidInputError, NotAllowedError, SkillError, StoreError
from skilltrail.domain.events import AnyEvent
from skilltrail.domain.gate import Decision, Gate, GateContext
from skilltrail.domain.records import Head, NewEvent, stored_record
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import LIBRARY, SkillKey
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.skill import Skill
from skilltrail.projections.blob_references import BlobReferences
from skilltrail.projections.views import Views
from skilltrail.service.handlers import HANDLERS
from skilltrail.service.handlers.unit_of_work import UnitOfWork
from skilltrail.service.policy import policy_in
from skilltrail.service.ports import EventStore, Receipt, Request, Requests


class CommandBus:
    """Runs commands against a history that this process can lock. `requests` remembers the named ones."""

    def __init__(
        self,
        events: EventStore,
        views: Views,
        references: BlobReferences,
        max_pending: int,
        requests: Requests | None = None,
    ) -> None:
        self._events = events
        self._views = views
        self._references = references
        self._requests = requests
        self._max_pending = max_pending

    def execute(
        self, batch: Sequence[commands.AnyCommand], actor: Actor, request: Request | None = None
    ) -> Receipt:
        """One commit. A command that is refused does not stop the others."""
        if any(isinstance(command, commands.Delete) and command.hard for command in batch):
            # The first time, this reads the whole history, which must not happen under the lock.
            self._references.catch_up()
        with self._events.transaction():
            if request and self._requests and (earlier := self._requests.recall(actor, request)):
                return earlier
            results: list[Outcome | SkillError] = []
            erased = False
            start = head = self._checked_head()
            for command in batch:
                contents = self._views.contents()
                skill, decision = self.handle(command, actor, contents)
                results.append(decision.result)
                if skill and decision.events:
                    head = self._append(skill, decision.events, head, contents)
                    erased |= any(new.event.erasures() for new in decision.events)
            receipt = Receipt(results, range(start.position + 1, head.position + 1), erased)
            if request and self._requests and receipt.positions:
                self._requests.remember(actor, request, receipt)
            return receipt

    def record(self, change: Callable[[], AnyEvent | None], actor: Actor) -> None:
        """Commits a change to a table beside the history together with the event that it returns.

        No command leads here, so no client can send such an event.
        """
        with self._events.transaction():
            head = self._checked_head()
            if event := change():
                library = self._events.load(LIBRARY)
                self._append(library, [NewEvent(event, actor)], head, self._views.contents())

    def handle(
        self, command: commands.AnyCommand, actor: Actor, contents: Contents, *, queued: int = 0
    ) -> tuple[Skill | None, Decision]:
        """Loads the skill and decides, writing nothing. `queued` more proposals count as waiting."""
        route = HANDLERS[type(command)]
        try:
            actor.require(route.permission, command.type.replace("_", " "))
            if isinstance(command, commands.ProposalCommand) and not command.skill:
                view = self._views.proposals.find(command.id)
                command = command.resolved(view.id, view.key)
            _check_scope(actor, command.key)
            skill = self._events.load(command.key)
            reason = contents.add_text(command.reason) if command.reason else None
            context = GateContext(
                policy_in(self._views),
                self._new_id,
                partial(self._queue_full, actor, queued),
                checks=partial(self._views.audit.checks, skill.key),
            )
            gate = Gate(skill, actor, reason, contents, context)
            return skill, route.handle(
                command, UnitOfWork(gate, self._views, self._references, self._events.load)
            )
        except StoreError:
            raise
        except SkillError as error:
            return None, Decision(error)

    def _append(self, skill: Skill, new_events: Sequence[NewEvent], head: Head, contents: Contents) -> Head:
        batch, moment = [], now()
        named: set[str] = set()
        versions = {skill.key: skill.version}
        for new in new_events:
            _check_holds_no_text(new.event)
            key = new.key or skill.key
            versions[key] = (versions[key] if key in versions else self._events.load(key).version) + 1
            batch.append(stored_record(new, key, versions[key], head, moment))
            head = batch[-1].record.head
            named |= batch[-1].record.blobs(contents)
        # What no record names could never be found again to be erased.
        blobs = {digest: blob for digest, blob in contents.added.items() if digest in named}
        with self._views.updating():
            self._events.append(batch, blobs)
            self._views.apply([item.record for item in batch])
        return head

    def _checked_head(self) -> Head:
        head = self._events.head()
        if (seen := self._views.position()) != head.position:
            raise StoreError(
                f"The history ends at {head.position} but its views at {seen}; run `skilltrail verify`."
            )
        return head

    def _new_id(self) -> str:
        while self._views.audit.knows_id(proposal_id := f"skl-{os.urandom(4).hex()}"):
            pass
        return proposal_id

    def _queue_full(self, actor: Actor, queued: int) -> str | None:
        """Through a server the cap is each author's own, so that none can fill the queue for the rest."""
        proposals = self._views.proposals
        waiting = proposals.count_by(actor.name) if actor.authenticated else proposals.count_capped()
        if waiting + queued < self._max_pending:
            return None
        cause = f"{actor.name} has too many proposals waiting" if actor.authenticated else "The queue is full"
        return (
            f"{cause} (max pending reached: {self._max_pending}); "
            "some must be decided or withdrawn first, or SKILL_MAX_PENDING raised."
        )


def _check_holds_no_text(event: AnyEvent) -> None:
    """Guards against a handler's slip: text that entered the chain could never be erased."""
    for field, digest in event.texts().items():
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise ValueError(f"`{field}` of `{event.type}` must be a digest; use `contents.add_text`.")


def _check_scope(actor: Actor, key: SkillKey) -> None:
    # A scope is kept in the event itself, where no purge reaches it.
    if key.scope.startswith(AGENT_PREFIX) and redact_text(key.scope) != key.scope:
        raise InvalidInputError("That agent's name holds a secret; give the agent a plain name.")
    if not actor.authenticated:
        return
    if key.is_source:
        raise NotAllowedError("A server keeps no history of source folders; import the skill first.")
    if is_agent(actor.name) and key.scope.startswith(AGENT_PREFIX) and key.scope != actor.name:
        raise NotAllowedError(
            f"{actor.name} cannot change what belongs to {key.scope}; use that agent's token."
        )
