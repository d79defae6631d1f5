"""Whole skills as a section of a prompt, in Markdown and within a budget."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from skilltrail.service.prompting import LONGEST_DESCRIPTION, shortened

# In characters: about 30,000 tokens, which holds the largest skill that can be written.
DEFAULT_SECTION_BUDGET = 120_000
# A skill is cut short only if this much of it would be left.
_LEAST_WORTH_SHOWING = 500
_RULE = "\n\n---\n\n"
_HEADER = (
    "# Available Skills\n\nEach skill below holds instructions for one kind of task. "
    "Follow those that apply. A skill's other files are beside its location.\n\n"
)


class Entry(NamedTuple):
    name: str
    description: str
    # Of SKILL.md.
    path: str
    content: str


class Section(NamedTuple):
    text: str
    included: list[Entry]


def render_section(entries: Iterable[Entry], total: int, budget: int | None) -> Section:
    """Entries are taken in order, and no further than they fit. The one that overflows is cut short."""
    room = float("inf") if budget is None else budget - len(_HEADER) - len(_left_out(total))
    parts, included, note = [], [], ""
    for entry in entries:
        head = _head(entry)
        if (room := room - len(head) - len(_RULE)) >= len(entry.content):
            parts.append(f"{head}{entry.content}{_RULE}")
            included.append(entry)
            room -= len(entry.content)
            continue
        if room >= _LEAST_WORTH_SHOWING:
            cut = "\n\n[The rest is cut for length. Read it at the skill's location.]"
            parts.append(f"{head}{entry.content[: int(room) - len(cut)]}{cut}{_RULE}")
            included.append(entry)
        note = _left_out(total - len(included))
        break
    return Section("".join([_HEADER, *parts, note]) if parts else "", included)


def _head(entry: Entry) -> str:
    # One line each, so that none of them can open a heading of its own.
    name, description, path = (" ".join(text.splitlines()) for text in entry[:3])
    location = path and f"**Location**: {path}\n\n"
    return f"## {name}\n\n**Description**: {shortened(description, LONGEST_DESCRIPTION)}\n\n{location}"


def _left_out(count: int) -> str:
    return f"{count} more skill{'s were' if count != 1 else ' was'} left out for length.\n" if count else ""
