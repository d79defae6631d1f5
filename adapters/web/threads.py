"""A proposal's thread, laid out for a page: where its comments stand now, and what each version changed."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from skilltrail.adapters.web.diffs import DiffView, LineComment, diff_view
from skilltrail.domain.errors import ErasedError, NotFoundError
from skilltrail.domain.event_types import OFFERING
from skilltrail.domain.text.display import readable_text
from skilltrail.domain.text.lines import bare_lines, find_changes
from skilltrail.domain.tree import Files, digest_of_files
from skilltrail.repository import SkillRepository
from skilltrail.types import HistoryEntry

# An earlier version shows so many lines before its files are left to load on demand.
_VERSION_LINES = 300


class Place(NamedTuple):
    """The file or line that a comment was made on."""

    path: str
    line: int | None
    quoted: str | None
    # Where that line is now.
    line_now: int | None
    is_outdated: bool


class ProposalVersion(NamedTuple):
    """An event that gave a proposal content, and what it changed."""

    entry: HistoryEntry
    diff: DiffView
    # Whether the diff is against the skill, and not against the version before.
    is_whole: bool


class ThreadView(NamedTuple):
    """A proposal's events."""

    entries: Sequence[HistoryEntry]
    # By the position of their comments.
    places: dict[int, Place]
    # Empty where there is only one.
    versions: list[ProposalVersion]

    @property
    def line_comments(self) -> list[LineComment]:
        return [
            LineComment(entry, place.path, place.line_now)
            for entry in self.entries
            if (place := self.places.get(entry.position)) and place.line_now
        ]

    def of_kind(self, event: str) -> list[HistoryEntry]:
        """Its events of one type, oldest first."""
        return [entry for entry in self.entries if entry.event == event]


def thread_view(repository: SkillRepository, entries: Sequence[HistoryEntry], files: Files) -> ThreadView:
    """Lays a thread out. `files` are the proposal's as they are shown."""
    places = {
        entry.position: _place(entry, _files_seen(repository, entry, files), files)
        for entry in entries
        if entry.detail("path")
    }
    offers = [entry for entry in entries if entry.event in OFFERING]
    versions = []
    for earlier, entry in zip([None, *offers], offers, strict=False) if offers[1:] else ():
        # Across two bases, the diff would credit an editor with what others have landed meanwhile.
        step = earlier if earlier and earlier.detail("base") == entry.detail("base") else None
        with suppress(NotFoundError):
            trees = (step.digest, entry.digest) if step else repository.trees_of(entry)
            diff = diff_view(*repository.differing_files(*trees))._replace(room=_VERSION_LINES)
            versions.append(ProposalVersion(entry, diff, is_whole=not step))
    return ThreadView(entries, places, versions)


def _files_seen(repository: SkillRepository, comment: HistoryEntry, shown: Files) -> Files:
    """Files among which is the one that a comment was made on, unless it was erased."""
    with suppress(ErasedError):
        return repository.contents().files(comment.digest, [comment.detail("path")])
    if digest_of_files(shown) == comment.digest:
        return shown
    # A merge is stored only once it lands, so it is made anew from the skill as it stood.
    with suppress(NotFoundError):
        then = repository.at(comment.position)
        proposal = then.preview(str(comment.id), shown=False).proposal
        if proposal.digest == comment.digest:
            return then.proposed_files(proposal)
    return {}


def _place(comment: HistoryEntry, seen: Files, files: Files) -> Place:
    path, line = comment.detail("path"), comment.detail("line")
    then, now = _lines(seen, path), _lines(files, path)
    if not line or line > len(then):
        return Place(path, line, None, None, is_outdated=then != now)
    line_now = _followed(line, then, now)
    return Place(path, line, then[line - 1], line_now, is_outdated=not line_now)


def _followed(line: int, then: list[str], now: list[str]) -> int | None:
    """A line's number in a later text, unless the line itself was changed."""
    shift = 0
    for change in find_changes(then, now):
        if change.start < line <= change.end:
            return None
        if change.end < line:
            shift = change.new_end - change.end
    return line + shift


def _lines(files: Files, path: str) -> list[str]:
    return bare_lines(readable_text(files[path].content)) if path in files else []
