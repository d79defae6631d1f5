"""The library as it stood at an earlier position."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from typing import NoReturn, TypeVar

from skilltrail.domain.errors import NotAllowedError
from skilltrail.projections.past import READ_ONLY, PastUsage, PastViews
from skilltrail.service.audit.moments import Time, moment_of
from skilltrail.service.library import Facade, Library
from skilltrail.service.ports import Store

F = TypeVar("F", bound=Facade)
T = TypeVar("T")


def library_at(repository: F, when: int | Time) -> F:
    """A read-only repository, with no source skills: those that never passed the gate have no past."""
    live, past = repository._library, copy(repository)
    store = _PastStore(live.store, *moment_of(live, when))
    past._library = Library(
        store,
        live.workspace,
        live.actor,
        write_approval=True,
        approved_only=True,
        channel=live.channel,
        present=live.present,
    )
    return past


class _PastStore:
    """A store that reads the past of another. Its views, like its commands, refuse to write."""

    is_read_only = True
    is_new = False

    def __init__(self, live: Store, position: int, time: str) -> None:
        self.views = PastViews(live.views, position)
        self.usage = PastUsage(live.usage, time)
        self.event_store = live.event_store
        self.generation = live.generation
        self.actor_for = live.actor_for
        self.search_segments = live.search_segments

    @property
    def tokens(self) -> NoReturn:
        self._refuse()

    @property
    def webhooks(self) -> NoReturn:
        self._refuse()

    def refreshed(self) -> AbstractContextManager[None]:
        return nullcontext()

    def optimistically(self, change: Callable[[], T]) -> T:
        return change()

    def _refuse(self, *_: object) -> NoReturn:
        raise NotAllowedError(READ_ONLY)

    def _do_nothing(self, *_: object) -> None:
        """The past does not move, and the live store is its owner's to close."""

    execute = scratch_database = rebuild_views = accept_loss = scrub = wait = write_snapshot = _refuse
    refresh = sync_or_raise = repair = verify_replica = on_pull = close = _do_nothing
