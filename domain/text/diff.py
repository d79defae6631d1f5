"""What differs between two revisions, as data for a viewer and as text in git's style."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from itertools import groupby, zip_longest
from typing import Literal, NamedTuple

from skilltrail.domain.text.display import readable_text, visible
from skilltrail.domain.text.document import byte_order_mark
from skilltrail.domain.text.lines import LineChange, find_changes, split_lines
from skilltrail.domain.tree import File, Files, changed_paths

CONTEXT = 3
_EXECUTABLE = "100755"
_MAX_WORD_DIFF_LENGTH = 2_000
_ENCODINGS = {b"": "UTF-8", BOM_UTF8: "UTF-8 with BOM", BOM_UTF16_LE: "UTF-16LE", BOM_UTF16_BE: "UTF-16BE"}
_SIGNS = {"context": " ", "removed": "-", "added": "+"}

Kind = Literal["context", "removed", "added"]


class LinePart(NamedTuple):
    """A piece of a line, and whether its words changed."""

    text: str
    changed: bool


class Line(NamedTuple):
    """A line of a diff.

    `text` is safe to print: it has no line end, and unseen characters are spelled out.
    """

    kind: Kind
    old_number: int | None
    new_number: int | None
    text: str
    ending: str
    segments: tuple[LinePart, ...] = ()

    @property
    def sign(self) -> str:
        return _SIGNS[self.kind]


class Hunk(NamedTuple):
    """Some changed lines with their context."""

    header: str
    lines: tuple[Line, ...]

    def rows(self) -> list[tuple[Line | None, Line | None]]:
        """The lines side by side: old on the left, new on the right."""
        rows: list[tuple[Line | None, Line | None]] = []
        for _, group in groupby(self.lines, lambda line: line.kind == "context"):
            run = list(group)
            left = [line for line in run if line.kind != "added"]
            rows += zip_longest(left, [line for line in run if line.kind != "removed"])
        return rows


class FileDiff(NamedTuple):
    """A mode or size is None on the side that lacks the file. `notes` tell what hunks cannot show."""

    path: str
    status: Literal["added", "removed", "changed"]
    old_mode: str | None
    new_mode: str | None
    old_size: int | None
    new_size: int | None
    binary: bool
    notes: tuple[str, ...]
    hunks: tuple[Hunk, ...]

    @property
    def mode_changed(self) -> bool:
        return self.status == "changed" and self.old_mode != self.new_mode

    def total(self, kind: Kind) -> int:
        """How many lines of this kind it has."""
        return sum(line.kind == kind for hunk in self.hunks for line in hunk.lines)


def compare(before: Files, after: Files, *, words: bool = False) -> list[FileDiff]:
    """The files that differ, by path. With `words`, a changed line and its replacement carry segments."""
    return [
        _compare_file(path, before.get(path), after.get(path), words) for path in changed_paths(before, after)
    ]


def unified(before: Files, after: Files) -> str:
    """The difference as text in git's style."""
    return "".join(f"{line}\n" for diff in compare(before, after) for line in _unified_lines(diff))


def _compare_file(path: str, old: File | None, new: File | None, words: bool) -> FileDiff:
    old_content, new_content = old.content if old else b"", new.content if new else b""
    differs = old_content != new_content
    old_text, new_text = (readable_text(old_content), readable_text(new_content)) if differs else ("", "")
    binary = old_text is None or new_text is None
    # The side that is text is shown even when the other is binary.
    hunks = tuple(_hunks(split_lines(old_text or ""), split_lines(new_text or ""), words))
    notes = (
        [] if binary or not (old and new and differs) else _notes(old, new, old_text or "", new_text or "")
    )
    return FileDiff(
        path=path,
        status="changed" if old and new else "added" if new else "removed",
        old_mode=_mode(old),
        new_mode=_mode(new),
        old_size=len(old_content) if old else None,
        new_size=len(new_content) if new else None,
        binary=binary,
        notes=tuple(notes),
        hunks=hunks,
    )


def _mode(file: File | None) -> str | None:
    return None if file is None else _EXECUTABLE if file.executable else "100644"


def _notes(old: File, new: File, old_text: str, new_text: str) -> list[str]:
    aspects = {
        "Encoding": [_ENCODINGS[byte_order_mark(file.content)] for file in (old, new)],
        "Line ends": [_line_ends(old_text), _line_ends(new_text)],
    }
    notes = [
        f"{what} changed from {was} to {now}"
        for what, (was, now) in aspects.items()
        if was and now and was != now
    ]
    if (
        not notes
        and old_text != new_text
        and old_text.replace("\r\n", "\n") == new_text.replace("\r\n", "\n")
    ):
        return ["Only line ends changed"]
    return notes or (["Bytes that are not text changed"] if old_text == new_text else [])


def _line_ends(text: str) -> str:
    crlf = text.count("\r\n")
    return " and ".join(name for name, count in (("LF", text.count("\n") - crlf), ("CRLF", crlf)) if count)


def _hunks(old: list[str], new: list[str], words: bool) -> Iterator[Hunk]:
    near: list[LineChange] = []
    for change in find_changes(old, new):
        if near and change.start - near[-1].end > 2 * CONTEXT:
            yield _hunk(old, new, near, words)
            near = []
        near.append(change)
    if near:
        yield _hunk(old, new, near, words)


def _hunk(old: list[str], new: list[str], changes: list[LineChange], words: bool) -> Hunk:
    first, last = changes[0], changes[-1]
    above, below = min(CONTEXT, first.start), min(CONTEXT, len(old) - last.end)
    end, new_end = last.end + below, last.new_end + below
    lines: list[Line] = []
    done = first.start - above
    for change in [*changes, LineChange(end, end, new_end, new_end)]:
        shift = change.new_start - change.start
        lines += [_line("context", i + 1, i + 1 + shift, old[i]) for i in range(done, change.start)]
        removed = [_line("removed", i + 1, None, old[i]) for i in range(change.start, change.end)]
        added = [_line("added", None, j + 1, new[j]) for j in range(change.new_start, change.new_end)]
        for place in range(min(len(removed), len(added)) if words else 0):
            removed[place], added[place] = _with_segments(removed[place], added[place])
        lines += removed + added
        done = change.end
    ranges = _range(first.start - above, end), _range(first.new_start - above, new_end)
    return Hunk("@@ -{} +{} @@".format(*ranges), tuple(lines))


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _line(kind: Kind, old_number: int | None, new_number: int | None, raw: str) -> Line:
    ending = "\r\n" if raw.endswith("\r\n") else "\n" if raw.endswith("\n") else ""
    return Line(kind, old_number, new_number, visible(raw.removesuffix(ending)), ending)


def _with_segments(removed: Line, added: Line) -> tuple[Line, Line]:
    if max(len(removed.text), len(added.text)) > _MAX_WORD_DIFF_LENGTH:
        return removed, added
    old, new = (re.findall(r"\w+|\s+|.", line.text) for line in (removed, added))
    changes = find_changes(old, new, steps=10 * (len(old) + len(new)))
    return (
        removed._replace(segments=_segments(old, [change[:2] for change in changes])),
        added._replace(segments=_segments(new, [change[2:] for change in changes])),
    )


def _segments(words: list[str], spans: list[tuple[int, int]]) -> tuple[LinePart, ...]:
    changed = {place for span in spans for place in range(*span)}
    runs = groupby(range(len(words)), changed.__contains__)
    return tuple(LinePart("".join(words[place] for place in run), is_changed) for is_changed, run in runs)


def _unified_lines(diff: FileDiff) -> Iterator[str]:
    path = visible(diff.path)
    old_name = f"a/{path}" if diff.old_mode else "/dev/null"
    new_name = f"b/{path}" if diff.new_mode else "/dev/null"
    yield from (f"# {path}: {note}" for note in diff.notes)
    yield f"diff --git a/{path} b/{path}"
    if diff.status == "added":
        yield f"new file mode {diff.new_mode}"
    elif diff.status == "removed":
        yield f"deleted file mode {diff.old_mode}"
    elif diff.mode_changed:
        yield from (f"old mode {diff.old_mode}", f"new mode {diff.new_mode}")
    if diff.binary:
        sizes = f"{diff.old_size or 0:,} -> {diff.new_size or 0:,} bytes"
        yield f"Binary files {old_name} and {new_name} differ ({sizes})"
    if diff.hunks:
        yield from (f"--- {old_name}", f"+++ {new_name}")
    for hunk in diff.hunks:
        yield hunk.header
        for line in hunk.lines:
            yield line.sign + line.text + line.ending.removesuffix("\n")
            if not line.ending:
                yield "\\ No newline at end of file"


def file_notes(diff: FileDiff) -> list[str]:
    """What a viewer must say of a changed file, because its lines do not show it."""
    remarks = list(diff.notes)
    if diff.new_mode == _EXECUTABLE:
        remarks.append("Made executable" if diff.mode_changed else "Executable")
    elif diff.mode_changed:
        remarks.append("No longer executable")
    if diff.binary:
        sizes = " to ".join(f"{size:,}" for size in (diff.old_size, diff.new_size) if size is not None)
        remarks.append(f"Binary, {sizes} bytes")
    return remarks or ([] if diff.hunks else ["Empty file"])
