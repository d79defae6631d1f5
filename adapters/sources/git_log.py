"""Reading git's log: who made each commit, what it changed, and which skills' folders it moved."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from skilltrail.adapters.sources.commit_folder import skill_of
from skilltrail.adapters.sources.git import Git
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.text.display import visible

_MAX_TEXT = 200
# A commit may state any time, and the history takes none after the year 9998.
_LAST_SECOND = 253_370_764_799


class GitCommit(NamedTuple):
    """A commit. Its texts are one line each, with no credential and nothing that a terminal obeys."""

    id: str
    author: str
    authored_at: datetime
    subject: str


class GitChange(NamedTuple):
    """A file that a commit added, changed, renamed or removed. A side that has no file has no path."""

    old_path: str | None
    path: str | None
    mode: str
    object_id: str


def read_commits(git: Git, *selection: str) -> list[GitCommit]:
    """The commits that `git rev-list` lists for these arguments."""
    listing = git.run("rev-list", "--encoding=UTF-8", "--format=%x00%H%x00%an%x00%at%x00%s%x00", *selection)
    fields = listing.decode(errors="replace").split("\0")
    return [
        GitCommit(commit, _line(author), _time(seconds), _line(subject))
        for commit, author, seconds, subject in zip(*(fields[it::5] for it in (1, 2, 3, 4)), strict=True)
    ]


def file_changes(git: Git, commits: Sequence[str]) -> list[list[GitChange]]:
    """What changed from each of these commits to the next."""
    pairs = "".join(f"{commit} {before}\n" for before, commit in pairwise(commits))
    options = ("--stdin", "--always", "-r", "-z", "--raw", "--no-abbrev", "--find-renames", "-l5000")
    words = map(os.fsdecode, git.run("diff-tree", *options, given=pairs).split(b"\0")[:-1])
    steps: list[list[GitChange]] = []
    for word in words:
        if not word.startswith(":"):
            steps.append([])
            continue
        _, mode, _, object_id, status = word.split()
        old_path = next(words)
        path = next(words) if status.startswith("R") else old_path
        steps[-1].append(
            GitChange(None if status == "A" else old_path, None if status == "D" else path, mode, object_id)
        )
    return steps


def moved_skills(changes: Sequence[GitChange]) -> dict[str, str]:
    """The old and new path of each skill's folder that one commit renamed or moved."""
    before = {folder for it in changes if (folder := skill_of(it.old_path)) is not None}
    after = {folder for it in changes if (folder := skill_of(it.path)) is not None}
    gone, new = before - after, after - before
    moves = {}
    for old, path in _likely_moves(changes, sorted(gone), sorted(new)):
        if old in gone and path in new:
            moves[old] = path
            gone.remove(old)
            new.remove(path)
    return moves


def _likely_moves(
    changes: Sequence[GitChange], gone: Sequence[str], new: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Pairs of folders, the surest first."""
    renames = [(it.old_path, it.path) for it in changes if it.old_path and it.path and it.old_path != it.path]
    documents = [
        (posixpath.dirname(old), posixpath.dirname(path))
        for old, path in renames
        if skill_of(old) is not None and skill_of(path) is not None
    ]
    namesakes = [(a, b) for a in gone for b in new if posixpath.basename(a) == posixpath.basename(b)]
    yield from (pair for pair in namesakes if pair in documents)
    # Skills that were made from one template look alike to git, so a folder's name counts for more.
    yield from namesakes
    yield from documents
    # A SKILL.md that was rewritten as it moved goes with most of its files. A licence alone proves nothing.
    for old in gone:
        inside = [it for it in changes if it.old_path and it.old_path.startswith(f"{old}/")]
        for path in new:
            along = sum(it.path == path + (it.old_path or "").removeprefix(old) for it in inside)
            if 2 * along > len(inside):
                yield old, path


def _line(text: str) -> str:
    line = visible(" ".join(redact_text(text).split()))
    return line if len(line) <= _MAX_TEXT else f"{line[: _MAX_TEXT - 1]}…"


def _time(seconds: str) -> datetime:
    # On Windows, `fromtimestamp` ends at the year 3000.
    since = timedelta(seconds=min(int(seconds), _LAST_SECOND) if seconds.isdecimal() else 0)
    return datetime.fromtimestamp(0, UTC) + since
