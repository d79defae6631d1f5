"""A skill as an agent is offered it, and reading its files."""

from __future__ import annotations

import os
from typing import NamedTuple

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.limits import IMPORTED
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import DOCUMENT, File, document_path, is_document
from skilltrail.projections.folders.sources import SourceSkill, source_key
from skilltrail.projections.folders.survey import survey
from skilltrail.projections.views import SkillView


class Listing(NamedTuple):
    name: str
    description: str
    folder: str
    # See domain.traits.
    traits: str
    # Identifies the text of SKILL.md.
    digest: str
    # Changes when any of the skill's files does. For an approved skill, the digest of its tree.
    version: str
    # None for a source skill, which is served from the disk, unreviewed.
    approved: SkillView | None
    # The name of a source skill's SKILL.md, as it was saved.
    document: str = DOCUMENT

    @property
    def key(self) -> SkillKey:
        return self.approved.key if self.approved else source_key(self.folder, self.name)

    @property
    def revision(self) -> int | None:
        return self.approved.revision if self.approved else None

    @property
    def tree(self) -> str | None:
        return self.approved.tree if self.approved else None

    def has_content_of(self, other: Listing) -> bool:
        return (self.version, self.folder) == (other.version, other.folder)


def approved_listing(skill: SkillView, shelf_folder: str) -> Listing:
    folder = f"{shelf_folder}{os.sep}{skill.name}"
    return Listing(skill.name, skill.description, folder, skill.traits, skill.document, skill.tree, skill)


def source_listing(skill: SourceSkill) -> Listing:
    folder, name, description, traits, document, digest, others = skill[:7]
    return Listing(name, description, folder, traits, digest, digest + others, None, document)


def paths_of(listing: Listing, contents: Contents) -> list[str]:
    return sorted(contents.tree(listing.version) if listing.approved else survey(listing.folder).files)


def location_of(listing: Listing, contents: Contents) -> str:
    """The path of the skill's SKILL.md on this machine."""
    location = f"{listing.folder}{os.sep}{listing.document}"
    if listing.approved and not os.path.exists(location) and contents.find(listing.version):
        return f"{listing.folder}{os.sep}{document_path(contents.tree(listing.version))}"
    return location


def read_file(listing: Listing, path: str, contents: Contents) -> File:
    """An approved skill's file comes from the history, whatever is on the disk."""
    try:
        file = _stored(listing, path, contents) if listing.approved else _on_disk(listing, path)
    except OSError as error:
        raise NotFoundError(f"{path[:120]} of '{listing.name}' cannot be read ({error.strerror}).") from error
    if file is None:
        raise NotFoundError(f"'{listing.name}' has no file {path[:120]!r}.")
    return file


def _stored(listing: Listing, path: str, contents: Contents) -> File | None:
    if is_document(path):
        return File(contents.read(listing.digest))
    return contents.files(listing.version, [path]).get(path)


def _on_disk(listing: Listing, path: str) -> File | None:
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
