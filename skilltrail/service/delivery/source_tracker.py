"""What the history knows of sources: which skills follow one, and what was asked of each source."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import PurePath
from typing import NamedTuple, Self

from pydantic import TypeAdapter, ValidationError

from skilltrail.domain.commands import TrackSources
from skilltrail.domain.contents import ERASED
from skilltrail.domain.errors import ConflictError
from skilltrail.domain.events import Frozen
from skilltrail.domain.scopes import PROJECT_PREFIX, SkillKey
from skilltrail.projections.skills import SkillView
from skilltrail.service.library import Library

_ATTEMPTS = 5


class Installation(Frozen):
    """A copy of a source's skill that an installer made, and that was imported in its place."""

    # The address that the copy was imported from.
    copy_address: str
    # The installer's hash of the files that it was made from.
    hash: str = ""


class Rename(Frozen):
    """The name that a source has given to one of its skills."""

    to: str
    # The skill's files when that was last proposed, so that a rejection holds until they change.
    tree: str


class TrackedSource(Frozen):
    """A source, with the version and the skills that were asked of it."""

    address: str
    # For git: the repository, the folder in it, and the branch, tag or commit. None is the default branch.
    repository: str | None = None
    folder: str = ""
    ref: str | None = None
    # None takes every skill, also those that are added later.
    only: tuple[str, ...] | None = None
    # Nobody's request is on record, so this was worked out from where its skills came from.
    is_inferred: bool = False
    # It is fetched only for a skill that is named.
    is_forgotten: bool = False
    # The folder, below the address, in which each skill was last seen. Empty if that is not known.
    places: dict[str, str] = {}
    # For a checkout, whose imports name no version: the last commit that was taken in whole.
    commit: str | None = None
    # Both by the skill's name in the source; a rename by the name before it.
    installations: dict[str, Installation] = {}
    renames: dict[str, Rename] = {}

    def but(self, **fields: object) -> Self:
        """The same, with other values for these fields."""
        return self.model_copy(update=fields)

    def takes(self, name: str) -> bool:
        return name in (self.places if self.only is None else self.only)


_SOURCES = TypeAdapter(list[TrackedSource])


class ImportedSkill(NamedTuple):
    """A skill that follows a source."""

    skill: SkillView
    address: str
    # Every key that it has had, the earliest first.
    keys: tuple[SkillKey, ...]


class Tracker:
    """The sources of one scope."""

    def __init__(self, library: Library, scope: str) -> None:
        self._library = library
        self.scope = scope
        folder = library.layout().libraries.get(scope) if scope.startswith(PROJECT_PREFIX) else None
        self._project = folder and os.path.dirname(os.path.dirname(folder))
        self.sources = self._read()[1]

    def portable(self, address: str) -> str:
        """An address as it is recorded. One inside the project is relative, and so holds in every clone."""
        if self._project and PurePath(address).is_relative_to(self._project):
            return f"./{PurePath(address).relative_to(self._project).as_posix()}".removesuffix("/.")
        return address

    def resolved(self, address: str) -> str:
        """A recorded address as it is on this machine."""
        if self._project and is_relative(address):
            return os.path.normpath(os.path.join(self._project, address))
        return address

    def skills(self) -> Iterator[ImportedSkill]:
        """Those that were imported into this scope, wherever they were moved since."""
        views, text = self._library.views, cache(self._library.contents().text)
        moved = views.audit.keys_with("moved")
        here = {skill.key: skill for skill in (*views.skills.active(self.scope), *views.skills.archived())}
        for key in sorted(here.keys() | moved):
            skill = here.get(key) or views.skills.get(key)
            address = text(skill.source) if skill and skill.status in ("active", "archived") else None
            if skill and address and address != ERASED:
                keys = (*reversed(views.audit.earlier_names(key) if key in moved else ()), key)
                if any(it.scope == self.scope for it in keys):
                    yield ImportedSkill(skill, self.resolved(address), keys)

    def installation_of(self, imported: ImportedSkill) -> tuple[TrackedSource, Installation] | None:
        """The real source of a skill whose record still names an installed copy."""
        for source in reversed(self.sources):
            for key in imported.keys:
                found = source.installations.get(key.name)
                if found and self.resolved(found.copy_address) == imported.address:
                    return source, found
        return None

    def change(self, change: Callable[[list[TrackedSource]], list[TrackedSource]]) -> None:
        """Records what `change` makes of the sources, and loses nothing that another records meanwhile."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            digest, before = self._read()
            self.sources = change(before)
            if self.sources == before:
                return
            sources = _SOURCES.dump_json(self.sources, exclude_defaults=True).decode()
            try:
                self._library.run(TrackSources(scope=self.scope, sources=sources, replaces=digest))
                return
            except ConflictError:
                if not attempts_left:
                    raise

    def _read(self) -> tuple[str, list[TrackedSource]]:
        views = self._library.views
        digest = views.settings.get("sources_tracked", self.scope) or ""
        # Once this was purged, or where it is withheld, the skills' own records are what there is to go by.
        with suppress(ValidationError):
            return digest, _SOURCES.validate_json((digest and views.contents().find(digest)) or b"[]")
        return digest, []


def is_relative(address: str) -> bool:
    """Whether a recorded address is one inside a project."""
    return address.partition("/")[0] == "."


def names_in_source(imported: ImportedSkill, renames: dict[str, Rename]) -> list[str]:
    """What the source may call a skill, the likeliest first. A move made here does not rename it there."""
    names = list(dict.fromkeys(key.name for key in imported.keys))
    chain = names[:1]
    while (last := chain[-1]) != imported.skill.name and last in renames and renames[last].to not in chain:
        chain.append(renames[last].to)
    return list(dict.fromkeys((chain[-1], *(name for name in names if name not in chain))))
