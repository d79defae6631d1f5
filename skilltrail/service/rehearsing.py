"""What a change would come to, with nothing written."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from skilltrail.domain import commands
from skilltrail.domain.actors import Actor
from skilltrail.domain.drafting import Drafter
from skilltrail.domain.errors import SkillError, StoreError
from skilltrail.domain.gate import Gate
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.service.governing import policy_in
from skilltrail.service.library import Library

_NO_ID = "the proposal"


def rehearse(library: Library, command: commands.AnyChange) -> Outcome | SkillError:
    """The real checks and the real gate, but not the pending cap. A new proposal has no id."""
    contents = library.contents()
    policy = policy_in(library.views)
    skill = library.store.ledger.load(command.key)
    revision = partial(library.trail.revision, command.key)
    try:
        change = Drafter(skill, contents, revision, allow_secrets=command.allow_secrets).draft(command)
        gate = Gate(skill, library.actor, None, policy, contents, _Stage())
        result = gate.submit(change, command.mode).result
    except StoreError:
        raise
    except SkillError as error:
        return error
    return result._replace(id=None) if isinstance(result, Outcome) and result.id == _NO_ID else result


class _Stage:
    def new_id(self) -> str:
        return _NO_ID

    def check_room(self) -> None:
        pass

    def check_share(self, actor: Actor) -> None:
        pass

    def used_only_by(self, key: SkillKey) -> Iterable[str]:
        return ()
