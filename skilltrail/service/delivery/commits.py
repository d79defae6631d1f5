"""How a landed change reads as a git commit.

Every byte here goes into commit ids, which must be the same on each machine and with each release.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from skilltrail.domain.event_types import POINTING
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import Tree
from skilltrail.projections.entries import HistoryEntry
from skilltrail.projections.past import skill_after
from skilltrail.projections.served import served_pointer
from skilltrail.projections.skills import SkillView

SKILLS_FOLDER = "skills"
MARKETPLACE = ".claude-plugin/marketplace.json"
# Without this, a clone with `core.autocrlf` would get other bytes than those that were approved.
ATTRIBUTES = ".gitattributes", b"* -text\n"
COMMITTER = "Skilltrail <>"

_SUBJECT_LENGTH = 72
_VERBS = {
    "created": "Create",
    "imported": "Import",
    "edited": "Edit",
    "patched": "Patch",
    "file_written": "Write a file of",
    "file_removed": "Remove a file of",
    "rolled_back": "Roll back",
    "archived": "Archive",
    "restored": "Restore",
    "deleted": "Delete",
    "moved": "Move",
    "moved_away": "Move",
    "suspended": "Suspend",
    "resumed": "Resume",
    "promoted": "Promote",
    "demoted": "Take back the promotion of",
}
# Spelled out, since what Python takes for printable changes with its version of Unicode.
_SPACES_AND_CONTROLS = re.compile("[\x00-\x20\x7f-\xa0\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]+")
_EMAIL = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.ASCII)
# An import's default reasons. Nothing that is committed holds a machine's path.
_NAMES_LOCAL_SOURCE = re.compile(r"(?:From|It is gone from) (?:[/\\]|[A-Za-z]:[/\\]|file:)")
_RESUME_POINT = re.compile(r"^Skilltrail-Event: ([0-9]{1,18}) ([0-9a-f]{64})$", re.MULTILINE)


class PublishedCommit(NamedTuple):
    """One commit to write."""

    # `Name <email>`, and seconds since the epoch.
    author: str
    time: int
    message: str
    # The folders that it replaces whole, by path. An empty tree removes one.
    folders: Mapping[str, Tree]
    # The files outside those folders that it writes.
    files: Mapping[str, bytes]


class PublishedChange(NamedTuple):
    """An event that gets a commit, and the tree that it leaves under each name. None: no skill is there."""

    entry: HistoryEntry
    trees: Mapping[str, str | None]


def changes_in(entries: Iterable[HistoryEntry], channel: str | None) -> Iterator[PublishedChange]:
    """Those of one scope's events that the readers of a channel, or of none, would see."""
    skills: dict[str, SkillView] = {}
    for entry in entries:
        before = skills.get(entry.name) or SkillView(*entry.key)
        after = skills[entry.name] = skill_after(before, entry)
        was, now = served_pointer(before, channel), served_pointer(after, channel)
        is_hidden = channel or after.suspended or entry.event in POINTING
        if (is_hidden and was == now) or _is_renamed_away(entry):
            continue
        trees = {entry.name: now and now.tree}
        if entry.event == "moved" and (origin := _other_end(entry, "origin")).scope == entry.scope:
            trees[origin.name] = None
        shown = now or was
        yield PublishedChange(entry._replace(revision=shown.revision) if channel and shown else entry, trees)


def _is_renamed_away(entry: HistoryEntry) -> bool:
    """A rename is two events, and the one that arrives has the commit."""
    return entry.event == "moved_away" and _other_end(entry, "destination").scope == entry.scope


def author_of(entry: HistoryEntry) -> str:
    """The change's author as git writes one. Only an actor that is named by an address has an email."""
    name = _one_line(entry.author).replace("<", "(").replace(">", ")")
    email = _EMAIL.search(entry.actor)
    return f"{name} <{email[0] if email else ''}>"


def time_of(entry: HistoryEntry) -> int:
    """When the change landed, in seconds since the epoch."""
    return int(datetime.fromisoformat(entry.timestamp).timestamp())


def message_of(entry: HistoryEntry, event_hash: str, *, is_erased: bool) -> str:
    """The subject, the reason and the trailers. No line starts with a user's text, so none is forged."""
    reason = "" if _NAMES_LOCAL_SOURCE.match(entry.reason or "") else _one_line(entry.reason or "")
    subject = ": ".join(filter(None, [f"{_VERBS[entry.event]} {_object_of(entry)}", reason]))
    paragraphs = [subject]
    if reason and len(subject) > _SUBJECT_LENGTH:
        paragraphs = [f"{subject[: _SUBJECT_LENGTH - 1].rstrip()}…", f"Reason: {reason}"]
    trailers = [
        *(("Approved-by", approver) for approver in entry.approved_by),
        *(("Edited-by", editor) for editor in entry.edited_by),
        ("Proposal", entry.id),
        ("Skilltrail-Revision", f"{entry.key}@{entry.revision}"),
        ("Skilltrail-Erased", "files" if is_erased else None),
        ("Skilltrail-Event", f"{entry.position} {event_hash}"),
    ]
    paragraphs.append("".join(f"{key}: {_one_line(value)}\n" for key, value in trailers if value))
    return "\n\n".join(paragraphs)


def mode_of(executable: bool) -> str:
    """A file's mode in git."""
    return "100755" if executable else "100644"


def resume_point(message: str) -> tuple[int, str] | None:
    """The position and the hash of the event that a commit was made from."""
    found = _RESUME_POINT.search(message)
    return (int(found[1]), found[2]) if found else None


def marketplace(first_hash: str, names: Collection[str]) -> bytes:
    """Claude Code's list of plugins. It is named after the first change, so two can be installed at once."""
    plugin = {
        "name": "skills",
        "description": "The skills that were approved in Skilltrail.",
        "source": "./",
        "strict": False,
        "skills": [f"./{SKILLS_FOLDER}/{name}" for name in sorted(names)],
    }
    listing = {
        "name": f"skilltrail-{first_hash[:8]}",
        "owner": {"name": "Skilltrail"},
        "metadata": {"description": "Published by Skilltrail, with a commit for each change that landed."},
        "plugins": [plugin],
    }
    return json.dumps(listing, indent=2).encode() + b"\n"


def _object_of(entry: HistoryEntry) -> str:
    if entry.event == "moved_away":
        return f"{entry.name} to {_other_end(entry, 'destination')}"
    if entry.event == "moved":
        origin = _other_end(entry, "origin")
        return f"{origin.name if origin.scope == entry.scope else origin} to {entry.name}"
    return entry.name


def _other_end(entry: HistoryEntry, field: str) -> SkillKey:
    return SkillKey.parse(entry.detail(field))


def _one_line(text: str) -> str:
    return _SPACES_AND_CONTROLS.sub(" ", text).strip(" ")
