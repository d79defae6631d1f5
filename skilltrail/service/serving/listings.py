"""A skill as an agent is offered it, and reading its files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from skilltrail.domain.limits import IMPORTED
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import DOCUMENT, File, is_document
from skilltrail.projections.folders.sources import SourceSkill, source_key
from skilltrail.projections.folders.survey import survey
from skilltrail.projections.skills import Summary


class Listing(NamedTuple):
    """A skill in a catalog. It is flat, since an agent starts by making one for each of thousands."""

    name: str
    description: str
    # See domain.traits.
    traits: str
    # Identifies the text of SKILL.md.
    digest: str
    # Changes when any of the skill's files does. For an approved skill, the digest of its tree.
    version: str
    # These three are None for a source skill, which is served from the disk, unreviewed.
    revision: int | None
    position: int | None
    scope: str | None
    # A source skill's own folder, or the one that an approved skill's folder is in.
    place: str
    # The name of a source skill's SKILL.md, as it was saved.
    document: str

    @property
    def approved(self) -> bool:
        return self.scope is not None

    @property
    def folder(self) -> str:
        return f"{self.place}{os.sep}{self.name}" if self.scope else self.place

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name) if self.scope else source_key(self.place, self.name)

    @property
    def tree(self) -> str | None:
        return self.version if self.scope else None

    def has_content_of(self, other: Listing) -> bool:
        """Whether both have the same files in the same folder."""
        return (self.version, self.folder) == (other.version, other.folder)


def approved_listings(summaries: Iterable[Summary], scope: str, folder: str) -> dict[str, Listing]:
    """The listings of approved skills, by name."""
    shared = scope, folder, DOCUMENT
    return {summary[0]: Listing._make(summary + shared) for summary in summaries}


def source_listing(skill: SourceSkill) -> Listing:
    """The listing of a source skill."""
    folder, name, description, traits, document, digest, others = skill[:7]
    return Listing(name, description, traits, digest, digest + others, None, None, None, folder, document)


def read_source_file(listing: Listing, path: str) -> File | None:
    """A file of a source skill, as it is on disk now."""
    if not is_document(path):
        found = survey(listing.folder)
        return found.read_file(path) if path in found.files else None
    # The one file that every use reads is found without listing the folder.
    location = f"{listing.folder}{os.sep}{listing.document}"
    if not os.path.isfile(location):
        return None
    with open(location, "rb", buffering=0) as file:
        IMPORTED.check(path, os.fstat(file.fileno()).st_size)
        return File(file.read())
