"""Diffs in the terminal: whole, as a summary, or of some files only."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from skilltrail.adapters.cli.output import has_colour, say, say_diff, say_line_of_diff
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.text.diff import FileDiff, compare, file_notes, unified
from skilltrail.domain.text.display import counted
from skilltrail.domain.text.document import decode, with_lf
from skilltrail.domain.text.merge import CURRENT_MARKER, PROPOSED_MARKER
from skilltrail.domain.tree import Files, changed_paths, is_document

_CONTEXT = 3


def matching(files: Files, patterns: Sequence[str]) -> Files:
    """The files that some pattern names: by their path, their folder's, or a glob. No pattern names all."""
    globs = [pattern.removeprefix("./").rstrip("/") for pattern in patterns]
    return {
        path: file
        for path, file in files.items()
        if not globs or any(f"{path}/".startswith(f"{it}/") or fnmatchcase(path, it) for it in globs)
    }


def narrowed(before: Files, after: Files, patterns: Sequence[str]) -> tuple[Files, Files]:
    """Both sides of a change, with those files only. An empty diff must not come of a mistyped path."""
    for pattern in patterns:
        if matching(before, [pattern]) == matching(after, [pattern]):
            raise NotFoundError(
                f"No changed file matches {pattern[:120]!r}; --stat lists those that changed."
            )
    return matching(before, patterns), matching(after, patterns)


def in_reading_order(before: Files, after: Files, flagged: Iterable[str | None] = ()) -> list[str]:
    """The paths that differ: SKILL.md, then the flagged ones in the order given, then the rest."""
    rank = {path: place for place, path in enumerate(dict.fromkeys(flagged))}
    changed = changed_paths(before, after)
    return sorted(changed, key=lambda path: (not is_document(path), rank.get(path, len(rank)), path))


def stat_as_dicts(before: Files, after: Files, paths: Iterable[str]) -> list[dict[str, object]]:
    """What --stat says of each file, ready for JSON."""
    return [
        {"path": diff.path, "status": diff.status, "binary": diff.binary}
        | {"added": diff.total("added"), "removed": diff.total("removed")}
        for path in paths
        for diff in compare(*_only(path, before, after))
    ]


def say_stat(before: Files, after: Files, paths: Sequence[str], flagged: Collection[str | None] = ()) -> None:
    """Prints a line for each file, and the totals."""
    diffs = [diff for path in paths for diff in compare(*_only(path, before, after))]
    width = min(60, max(map(len, paths), default=0))
    for diff in diffs:
        mark, notes = "!" if diff.path in flagged else " ", "".join(f", {it}" for it in file_notes(diff))
        say(f"{mark} {diff.path:{width}}  {diff.status}, {_counts([diff])}{notes}")
    say(f"{counted(len(diffs), 'file')} changed, {_counts(diffs)}", bold=True)


def say_files(before: Files, after: Files, paths: Iterable[str]) -> None:
    """Prints the diff of each path: with the changed words marked, or without colour in git's style."""
    for path in paths:
        old, new = _only(path, before, after)
        if has_colour():
            for diff in compare(old, new, words=True):
                _say_file(diff)
        else:
            say_diff(unified(old, new))


def say_quoted_diff(before: Files, after: Files, patterns: Sequence[str], *, stat: bool) -> None:
    """Prints a second diff, marked so that neither a person nor `patch` takes it for a part of the first."""
    before, after = matching(before, patterns), matching(after, patterns)
    paths = in_reading_order(before, after)
    if stat or not paths:
        say_stat(before, after, paths)
        return
    for path in paths:
        for line in unified(*_only(path, before, after)).split("\n")[:-1]:
            say(f"> {line}", colour={"+": "green", "-": "red"}.get(line[:1]))


def conflict_lines(content: bytes) -> Iterator[str]:
    """The marked conflicts of a merged file, each with the lines around it and after its line's number."""
    lines = with_lf(decode(content, "replace")).removesuffix("\n").split("\n")
    wanted, start = set[int](), 0
    for index, line in enumerate(lines):
        if line == CURRENT_MARKER:
            start = index
        elif line == PROPOSED_MARKER:
            wanted.update(range(max(0, start - _CONTEXT), min(len(lines), index + 1 + _CONTEXT)))
    if not wanted:
        yield "The two versions cannot be merged line by line."
    for index in sorted(wanted):
        if index - 1 not in wanted:
            yield f"@@ line {index + 1} @@"
        yield lines[index]


def _say_file(diff: FileDiff) -> None:
    say(f"{diff.path}  {diff.status}, {_counts([diff])}", bold=True)
    for remark in file_notes(diff):
        say(f"# {remark}", colour="yellow")
    for hunk in diff.hunks:
        say(hunk.header, colour="cyan")
        for line in hunk.lines:
            say_line_of_diff(line)
            if not line.ending:
                say("\\ No newline at end of file")


def _counts(diffs: Sequence[FileDiff]) -> str:
    return f"+{sum(it.total('added') for it in diffs)} -{sum(it.total('removed') for it in diffs)}"


def _only(path: str, before: Files, after: Files) -> tuple[Files, Files]:
    old, new = ({path: files[path]} if path in files else {} for files in (before, after))
    return old, new
