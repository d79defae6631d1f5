"""A change, laid out for a page: its files side by side, with each finding at its line."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup, escape

from skilltrail.adapters.web.filters import marked
from skilltrail.domain.findings import Finding
from skilltrail.domain.text.diff import CONTEXT, FileDiff, Hunk, Kind, Line, compare, file_notes
from skilltrail.domain.text.display import readable_text, visible
from skilltrail.domain.text.lines import bare_lines, find_changes, split_lines
from skilltrail.domain.text.merge import CURRENT_MARKER, DIVIDER, PROPOSED_MARKER
from skilltrail.domain.tree import Files, is_document

# A browser slows down beyond this. The page then says how much is left out, and links to all of it.
MOST_LINES = 3_000
_AFTER_MARKER: dict[tuple[Kind, str], Kind] = {
    ("context", CURRENT_MARKER): "removed",
    ("removed", DIVIDER): "added",
    ("added", PROPOSED_MARKER): "context",
}


class FileView(NamedTuple):
    """One file's part of a diff."""

    anchor: str
    diff: FileDiff
    remarks: list[str]
    hunks: list[Hunk]
    left_out: int
    # By line of the new file. Only lines that are on the page.
    findings: dict[int, list[Finding]]


class DiffView(NamedTuple):
    """A change's files and findings."""

    files: list[FileView]
    findings: Sequence[Finding]

    @property
    def left_out(self) -> int:
        return sum(file.left_out for file in self.files)

    def anchor_of(self, finding: Finding) -> str | None:
        """The id of the element that shows a finding's place."""
        for file in self.files:
            if file.diff.path == finding.path:
                return f"{file.anchor}-{finding.line}" if finding.line in file.findings else file.anchor
        return None


def diff_view(
    before: Files, after: Files, findings: Sequence[Finding] = (), *, whole: bool = False
) -> DiffView:
    """Lays a change out, SKILL.md first. Unless `whole`, it stops after MOST_LINES."""
    files: list[FileView] = []
    room = MOST_LINES
    for diff in sorted(compare(before, after, words=True), key=lambda it: not is_document(it.path)):
        hunks, left_out = [], 0
        for hunk in diff.hunks:
            kept = hunk.lines if whole else hunk.lines[:room]
            room, left_out = room - len(kept), left_out + len(hunk.lines) - len(kept)
            if kept:
                hunks.append(hunk._replace(lines=kept))
        numbers = {line.new_number for hunk in hunks for line in hunk.lines}
        at_line: dict[int, list[Finding]] = {}
        for finding in findings:
            if finding.path == diff.path and finding.line and finding.line in numbers:
                at_line.setdefault(finding.line, []).append(finding)
        files.append(FileView(f"file-{len(files) + 1}", diff, file_notes(diff), hunks, left_out, at_line))
    return DiffView(files, findings)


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
