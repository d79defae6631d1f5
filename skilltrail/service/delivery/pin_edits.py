"""Which revision an edit of a pinned copy starts from: the lock may be behind what has landed of it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from skilltrail import domain
from skilltrail.domain.channels import Pointers
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ConflictError, SkillError
from skilltrail.domain.event_types import LANDING, Status
from skilltrail.domain.landing import merged_tree
from skilltrail.domain.results import Action
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import Files, digest_of_files
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.views import Views

if TYPE_CHECKING:
    import skilltrail.domain.moves  # noqa: F401  It needs YAML, which `status` and `sync` do not wait for.


class _Side(NamedTuple):
    """One side of a merge, in the shape of both a skill and a change."""

    name: str
    tree: str
    base: str | None = None
    action: Action = "edit"
    status: Status = "active"
    permanent: bool = False
    source: str | None = None
    upstream: str | None = None
    channel: str | None = None
    suspended: bool = False
    pointers: Pointers = {}


class EditBase(NamedTuple):
    """A revision that a copy descends from."""

    entry: HistoryEntry
    # The tree that the copy had then. The revision differs from it if it was merged or moved as it landed.
    tree: str
    is_moved: bool = False

    def rebased(self, files: Files, contents: Contents) -> Files:
        """The revision, with what has changed in the copy since. Raises if the two overlap."""
        name, landed = self.entry.name, str(self.entry.digest)
        if self.tree == landed:
            return files
        base, edit = self.tree, contents.add_files(files)
        if self.is_moved:
            base, edit = (domain.moves.renamed_tree(it, name, contents) for it in (base, edit))
        tree, conflicts = merged_tree(_Side(name, landed), _Side(name, edit, base), contents)
        if conflicts:
            raise ConflictError(
                f"It overlaps revision {self.entry.revision} of '{name}'; move the copy away, "
                "run `skilltrail sync --update`, and make the edit anew."
            )
        return contents.files(contents.add_tree(tree))


def edit_bases(
    views: Views, contents: Contents, pinned: HistoryEntry, committed: Sequence[Files]
) -> Iterator[EditBase]:
    """The latest revision that a copy descends from, under each name that its skill has had since the pin.

    `committed` holds the copy as of each commit since it was pinned, oldest first.
    """
    base = EditBase(pinned, str(pinned.digest))
    while True:
        first = base.entry
        for files in committed:
            digests = {digest_of_files(files)}
            with suppress(SkillError):
                digests.add(digest_of_files(base.rebased(files, contents)))
            landings = (it for one in digests for it in landings_of(views, first.key, one, first.position))
            if later := [it for it in landings if it.position > base.entry.position]:
                entry = min(later, key=lambda it: it.position)
                base = base._replace(entry=entry, tree=contents.add_files(files))
        yield base
        if not (arrival := views.audit.arrival_after(base.entry)):
            return
        base = base._replace(entry=arrival, is_moved=True)


def entries_with(views: Views, key: SkillKey, digest: str, after: int = 0) -> Iterator[HistoryEntry]:
    """A skill's entries that have this tree."""
    entries = views.audit.stream(Selection(name=key.name, scope=key.scope, after=after))
    return (entry for entry in entries if entry.digest == digest)


def landings_of(views: Views, key: SkillKey, digest: str, after: int) -> Iterator[HistoryEntry]:
    """The entries with which the proposals of this tree landed, merged or not."""
    for proposal_id in {it.id for it in entries_with(views, key, digest) if it.id and it.seen_by}:
        entries = views.audit.entries(Selection(id=proposal_id, after=after))
        yield from (entry for entry in entries if entry.event in LANDING)
