"""The library as it stood at an earlier position. The audit view answers, so nothing is replayed."""

from __future__ import annotations

from typing import Any, NoReturn, cast

from skilltrail.domain.errors import NotAllowedError
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.folders.notices import Notice
from skilltrail.projections.past import PastUsage, PastViews
from skilltrail.projections.queue import find_proposal
from skilltrail.service.audit.moments import Time, moment_of
from skilltrail.service.bus import Bus
from skilltrail.service.disclosure import check_may_see
from skilltrail.service.discovery import Discovery
from skilltrail.service.last_seen import LastSeen
from skilltrail.service.ports import Layout, Store
from skilltrail.service.previews import Preview, preview
from skilltrail.service.repository import SkillService


def library_at(library: SkillService, when: int | Time) -> SkillService:
    """Read-only, with no source skills: those that were never changed through the gate have no past."""
    return _PastLibrary(library, *moment_of(library, when))


class _PastStore:
    def __init__(self, store: Store, views: PastViews, time: str) -> None:
        self._store = store
        self.views = views
        self.usage = PastUsage(store.usage, time)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def refresh(self) -> None:
        """The past does not move."""

    level = refresh

    def watch(self, _: object) -> None:
        """Nothing arrives."""

    def close(self) -> None:
        """The store is the live library's to close."""


class _PastLibrary(SkillService):
    def __init__(self, live: SkillService, position: int, time: str) -> None:
        vars(self).update(vars(live))
        self._live = live
        self._trail = live.trail.as_of(position)
        views = PastViews(live.views, self._trail, position)
        self.store = cast(Store, _PastStore(live.store, views, time))
        self.bus = Bus()
        self.seen = LastSeen(self.store, self.actor)
        self.watchers = []
        self.discovery = Discovery(live.workspace, live.folders.manifest, enabled=False)

    @property
    def trail(self) -> AuditTrail:
        return super().trail.as_of(self.views.position())

    def layout(self) -> Layout:
        return self._live.layout()

    def check_folders(self) -> list[Notice]:
        return []

    def peek(self, proposal: str) -> Preview:
        view = find_proposal(self.views, self._trail, proposal)
        check_may_see(self.actor, self.views, view.id)
        return preview(view, self.views)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise NotAllowedError(
            f"This is the library as it stood at position {self.views.position()}, and is read-only; "
            "make changes through the one that `at` was called on."
        )

    # Every way to a write, and what records edits on disk before one.
    execute = _commit = prepare = envelope = approve = rebuild = register_library = _refuse
