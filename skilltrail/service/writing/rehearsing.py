"""What a change would come to, with nothing written."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from math import inf

from skilltrail.domain import commands
from skilltrail.domain.actors import Actor
from skilltrail.domain.drafting import Drafter
from skilltrail.domain.errors import QueueFullError, SkillError, StoreError
from skilltrail.domain.gate import Gate
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.service.library import Library
from skilltrail.service.writing.governing import policy_in

_NO_ID = "the proposal"


class Rehearsal:
    """The real checks and the real gate. It is that gate's surroundings too, and keeps count of the queue.

    `max_pending` is None where it is not known, as of a server.
    """

    def __init__(self, library: Library, max_pending: int | None) -> None:
        self._library = library
        self._room = inf if max_pending is None else max_pending - library.views.count_capped()

    def run(self, command: commands.AnyChange) -> Outcome | SkillError:
        """A new proposal has no id."""
        library, contents = self._library, self._library.contents()
        skill = library.store.ledger.load(command.key)
        gate = Gate(skill, library.actor, None, policy_in(library.views), contents, self)
        revision = partial(library.trail.revision, command.key)
        try:
            change = Drafter(skill, contents, revision, allow_secrets=command.allow_secrets).draft(command)
            result = gate.submit(change, command.mode).result
        except StoreError:
            raise
        except SkillError as error:
            return error
        return result._replace(id=None) if isinstance(result, Outcome) and result.id == _NO_ID else result

    def admit(self) -> bool:
        """Counts one more proposal, and says whether the queue would take it."""
        self._room -= 1
        return self._room >= 0

    def new_id(self) -> str:
        return _NO_ID

    def check_room(self, author: Actor) -> None:
        if not self.admit():
            raise QueueFullError("The queue would be full; decide some first, or raise SKILL_MAX_PENDING.")

    def used_only_by(self, key: SkillKey) -> Iterable[str]:
        return ()
