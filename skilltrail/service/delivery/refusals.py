"""What people have refused of a source's skills, by rejecting, purging or deleting."""

from collections.abc import Callable, Iterator
from functools import cached_property

from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.service.library import Library


class Refusals:
    """What people have refused of one source, which `is_source` tells by a recorded address."""

    def __init__(self, library: Library, is_source: Callable[[str], bool], *, include_rejected: bool) -> None:
        self._views = library.views
        self._is_source = is_source
        self._include_rejected = include_rejected

    def caution(self, keys: tuple[SkillKey, ...]) -> str | None:
        """Why a skill's next version must wait for a person. `keys` are all that it has had, in order."""
        if not self._last_purge and self._rejected.isdisjoint(keys):
            return None
        for version in self._latest_versions(keys):
            if version.position < self._last_purge and self._has_erased_content(version, keys[-1]):
                return "Content was purged from an earlier version, and this one may bring it back."
            verdict = version.key in self._rejected and self._views.audit.verdict(str(version.id))
            if verdict and verdict.event == "rejected":
                rejection = f"{verdict.actor} rejected an earlier version as {verdict.id}"
                return f"It waits for a person, since {rejection}."
        return None

    def was_deleted(self, key: SkillKey) -> bool:
        """Whether the source's skill of this name was deleted for good."""
        skill = self._views.skills.get(key) if key in self._deleted else None
        if not skill or skill.status != "deleted":
            return False
        keys = (*reversed(self._views.audit.earlier_names(key)), key)
        return any(it.event == "imported" for it in self._latest_versions(keys))

    def _latest_versions(self, keys: tuple[SkillKey, ...]) -> Iterator[HistoryEntry]:
        """The source's versions that were proposed since the last one that landed, and then that one."""
        for key in reversed(keys):
            selection = Selection(name=key.name, scope=key.scope)
            for entry in self._views.audit.entries(selection, newest_first=True):
                address = entry.detail("source")
                is_version = entry.event == "imported" or (entry.event, entry.action) == (
                    "proposed",
                    "import",
                )
                if is_version and address and self._is_source(address):
                    yield entry
                if entry.event == "imported":
                    return

    def _has_erased_content(self, version: HistoryEntry, key: SkillKey) -> bool:
        # What landed is a merge, which may lack what the source's own version had.
        skill = self._views.skills.get(key)
        trees = filter(None, (version.digest, skill and skill.upstream))
        return not self._erased.isdisjoint(self._views.contents().reachable(trees))

    @cached_property
    def _rejected(self) -> set[SkillKey]:
        return set() if self._include_rejected else self._views.audit.keys_with("rejected")

    @cached_property
    def _deleted(self) -> set[SkillKey]:
        return self._views.audit.keys_with("deleted")

    @cached_property
    def _last_purge(self) -> int:
        purge = self._views.audit.last(Selection(event="purged"))
        return purge.position if purge else 0

    @cached_property
    def _erased(self) -> set[str]:
        return self._views.erasures.all()
