"""A change, laid out for a page: its files side by side, with each finding and comment at its line."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup, escape

from skilltrail.adapters.web.filters import marked
from skilltrail.domain.findings import Finding
from skilltrail.domain.text.diff import CONTEXT, FileDiff, Hunk, Kind, Line, compare, file_notes
from skilltrail.domain.text.display import readable_text, visible
from skilltrail.domain.text.lines import bare_lines, find_changes, split_lines
from skilltrail.domain.text.merge import CURRENT_MARKER, DIVIDER, PROPOSED_MARKER
from skilltrail.domain.tree import Files, digest_of, is_document
from skilltrail.types import HistoryEntry

# A browser slows down beyond this. A file that there is no room for is loaded on demand.
MOST_LINES = 3_000
# So short a change is shown even then.
_FEW_LINES = 30
_FEW_FINDINGS = 8
_AFTER_MARKER: dict[tuple[Kind, str], Kind] = {
    ("context", CURRENT_MARKER): "removed",
    ("removed", DIVIDER): "added",
    ("added", PROPOSED_MARKER): "context",
}


class LineComment(NamedTuple):
    """A comment, and the line of the new file that it stands at now."""

    entry: HistoryEntry
    path: str
    line: int


class FileView(NamedTuple):
    """One file's part of a diff."""

    diff: FileDiff
    findings: list[Finding]
    comments: list[LineComment]
    # Those on the page, which may be excerpts.
    hunks: Sequence[Hunk]
    # Of an added or a removed file: the path of one that goes the other way with the same bytes.
    twin: str | None

    @property
    def anchor(self) -> str:
        return f"file-{digest_of(self.diff.path.encode())[:8]}"

    @property
    def remarks(self) -> list[str]:
        return file_notes(self.diff)

    @property
    def length(self) -> int:
        return sum(len(hunk.lines) for hunk in self.hunks)

    @property
    def left_out(self) -> int:
        return sum(len(hunk.lines) for hunk in self.diff.hunks) - self.length

    @property
    def noted_lines(self) -> set[int]:
        """The lines of the diff that have a finding or a comment."""
        noted = {it.line for it in self.findings} | {it.line for it in self.comments}
        numbers = (line.new_number for hunk in self.diff.hunks for line in hunk.lines)
        return {number for number in numbers if number and number in noted}

    def excerpted(self) -> "FileView":
        """Only the noted lines, and the start of SKILL.md or of a file that is flagged as a whole."""
        is_urgent = is_document(self.diff.path) or any(not finding.line for finding in self.findings)
        room = MOST_LINES if is_urgent else 0
        near = {line + step for line in self.noted_lines for step in range(-CONTEXT, CONTEXT + 1)}
        hunks: list[Hunk] = []
        for hunk in self.hunks:
            hunks += _excerpts(hunk, room, near)
            room -= len(hunk.lines)
        return self._replace(hunks=hunks)


class DiffView(NamedTuple):
    """A change's files and findings."""

    files: list[FileView]
    findings: Sequence[Finding]
    # How many lines are shown before files are left to load on demand.
    room: int

    def total(self, kind: Kind) -> int:
        """How many lines of this kind it has."""
        return sum(file.diff.total(kind) for file in self.files)

    def split_findings(self) -> tuple[list[Finding], list[Finding]]:
        """Those to show, and those to fold away. Of many, each kind shows its first two."""
        if len(self.findings) <= _FEW_FINDINGS:
            return [*self.findings], []
        kinds = [list(same) for _, same in groupby(self.findings, lambda finding: finding.kind)]
        return [it for same in kinds for it in same[:2]], [it for same in kinds for it in same[2:]]

    def anchor_of(self, path: str | None, line: int | None) -> str | None:
        """The id of the element that shows a finding's or a comment's place."""
        for file in self.files:
            if file.diff.path == path:
                return f"{file.anchor}-{line}" if line in file.noted_lines else file.anchor
        return None

    def laid_out(self, only: str, opened: str, *, whole: bool) -> list[FileView]:
        """The files whose path matches `only`. `opened` is the anchor of one to show at any length."""
        files, room = [], self.room
        for file in self.files:
            if fnmatchcase(file.diff.path.lower(), f"*{only.lower()}*"):
                fits = file.length <= max(room, _FEW_LINES) and not file.twin
                files.append(file if whole or fits or file.anchor == opened else file.excerpted())
                room -= files[-1].length
        return files


def diff_view(
    before: Files,
    after: Files,
    findings: Sequence[Finding] = (),
    comments: Sequence[LineComment] = (),
) -> DiffView:
    """Lays a change out: SKILL.md, the files with findings or comments, the rest, and moved ones last."""
    twins = _twins(before, after) | _twins(after, before)
    files = [
        FileView(
            diff,
            [finding for finding in findings if finding.path == diff.path],
            [comment for comment in comments if comment.path == diff.path],
            diff.hunks,
            twins.get(diff.path),
        )
        for diff in compare(before, after, words=True)
    ]
    # The findings come with the gravest first.
    noted = list(dict.fromkeys([*(it.path for it in findings), *(it.path for it in comments)]))
    ranks = {path: rank for rank, path in enumerate(noted)}
    files.sort(
        key=lambda it: (not is_document(it.diff.path), ranks.get(it.diff.path, len(ranks)), bool(it.twin))
    )
    return DiffView(files, findings, MOST_LINES)


def _twins(one: Files, other: Files) -> dict[str, str]:
    """For each path that only `one` has, a path that only `other` has, with the same content."""
    paths = {other[path].content: path for path in sorted(other.keys() - one.keys()) if other[path].content}
    return {
        path: paths[one[path].content] for path in one.keys() - other.keys() if one[path].content in paths
    }


def _excerpts(hunk: Hunk, first: int, numbers: Collection[int]) -> list[Hunk]:
    """A hunk's `first` lines, and those with these numbers."""
    runs = groupby(enumerate(hunk.lines), lambda it: it[0] < first or it[1].new_number in numbers)
    kept = [tuple(line for _, line in run) for is_kept, run in runs if is_kept]
    return [Hunk(hunk.header if lines[0] is hunk.lines[0] else "…", lines) for lines in kept]


def cell(line: Line | None, number: int | None) -> Markup:
    """One line of a diff. It is not a template's macro, which would be several times slower."""
    if line is None:
        return Markup('<div class="gap"></div>')
    html: str = escape(line.text)
    # Where every word changed, marking them all says nothing.
    if any(part.text.strip() for part in line.segments if not part.changed):
        tag = "ins" if line.kind == "added" else "del"
        html = "".join(
            f"<{tag}>{escape(text)}</{tag}>" if new else escape(text) for text, new in line.segments
        )
        html = html.replace(f"</{tag}> <{tag}>", " ")
    style = line.kind if line.ending or line.kind == "context" else f"{line.kind} unended"
    return marked(f'<div class="line {style}" data-n="{number}"><span>{html}</span></div>')


def conflict_lines(text: str) -> list[Line]:
    """The conflicts in a file, with the current side shown as removed and the proposed one as added."""
    lines: list[Line] = []
    near: set[int] = set()
    kind: Kind = "context"
    for number, line in enumerate(bare_lines(text), 1):
        after = _AFTER_MARKER.get((kind, line))
        lines.append(Line("context" if after else kind, None, number, visible(line), "\n"))
        if after or kind != "context":
            near.update(range(number - CONTEXT, number + CONTEXT + 1))
        kind = after or kind
    return [line for line in lines if line.new_number in near]


def line_counts(before: Files, after: Files) -> tuple[int, int]:
    """How many lines are added and removed, without the cost of laying them out."""
    changes = [
        change
        for path in before.keys() | after.keys()
        for change in find_changes(_lines(before, path), _lines(after, path))
    ]
    return sum(it.new_end - it.new_start for it in changes), sum(it.end - it.start for it in changes)


def _lines(files: Files, path: str) -> list[str]:
    return split_lines(readable_text(files[path].content) or "") if path in files else []
