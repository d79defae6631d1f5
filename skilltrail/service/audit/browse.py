"""Looking at the library: a page of its skills, and one file of one."""

from collections.abc import Sequence
from typing import NamedTuple

from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.event_types import Status
from skilltrail.domain.tree import File, digest_of, existing_path
from skilltrail.projections.entries import HistoryEntry
from skilltrail.projections.folders.scan import scan_folder
from skilltrail.projections.folders.sources import source_key
from skilltrail.projections.skills import SkillView
from skilltrail.service.audit.revisions import Reference, file_of, resolve
from skilltrail.service.library import Library
from skilltrail.service.tracing import UNREVIEWED


class SkillFile(NamedTuple):
    """One file of a revision, or of a source skill as it is on the disk."""

    path: str
    file: File
    # All of the skill's files.
    paths: Sequence[str]
    # The entry that made the revision, or else the source skill's folder.
    origin: HistoryEntry | str
    # Whether the latest revision was asked for, and the skill is archived.
    is_archived: bool = False


def read_file(library: Library, name: str, path: str) -> SkillFile:
    """A file of `NAME` or `NAME@REV`. Reading the latest makes it the base of the actor's next edit."""
    reference = Reference.parse(name)
    if reference.revision == UNREVIEWED:
        raise NotFoundError("Nobody reviewed that text, so the history has no revision of it to show.")
    is_latest = reference.revision is None
    if is_latest and (found := _source_file(library, name, path)):
        return found
    entry = resolve(library, reference)
    path, file = file_of(library, entry, path)
    if is_latest:
        digest = digest_of(file.content) if entry.key.is_source else str(entry.digest)
        library.seen.note_files(library.actor, entry.key, [path], digest)
    skill = library.views.skills.get(entry.key)
    is_archived = bool(is_latest and skill and skill.status == "archived")
    return SkillFile(path, file, list(library.contents().tree(entry.digest)), entry, is_archived)


def page_of_skills(
    library: Library, status: Status, containing: str, limit: int, offset: int
) -> list[SkillView]:
    """Skills of every scope by name, with the descriptions that the view does not keep for the archive."""
    view = library.views.skills
    return [
        view.described(it) if status == "archived" else it
        for it in view.page(status, containing, limit, offset)
    ]


def _source_file(library: Library, name: str, path: str) -> SkillFile | None:
    """None where an approved skill hides the source skill."""
    is_approved = any(
        it.status == "active" and it.scope in library.scopes() for it in library.views.skills.named(name)
    )
    if is_approved or "/" in name or not (found := library.discovery.find_default(name)):
        return None
    library.check_not_suspended(SkillView(*source_key(found.skill.folder, name)))
    folder = scan_folder(found.skill.folder)
    paths = sorted(folder.files)
    path = existing_path(paths, path, f"'{name}'")
    file = folder.read_file(path)
    library.seen.note_files(library.actor, source_key(folder.folder, name), [path], digest_of(file.content))
    return SkillFile(path, file, paths, folder.folder)
