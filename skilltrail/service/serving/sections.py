"""Whole skills as a section of a prompt, in Markdown and within a budget."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import NamedTuple

from skilltrail.service.serving.prompting import LONGEST_DESCRIPTION, shortened

# In characters: about 30,000 tokens, which holds the largest skill that can be written.
DEFAULT_SECTION_BUDGET = 120_000
_CUT = "… [Cut for length. Read the whole skill at its location.]"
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
    """First as many skills as fit are named and described. The room that is left goes to bodies, in order."""
    room = sys.maxsize if budget is None else budget - len(_HEADER) - len(_left_out(total))
    included: list[Entry] = []
    heads = []
    for entry in entries:
        head = _head(entry)
        if (needed := len(head) + len(_RULE) + min(len(entry.content), len(_CUT))) > room:
            note = _left_out(total - len(included))
            break
        room -= needed
        included.append(entry)
        heads.append(head)
    else:
        note = ""
    parts = []
    for head, (*_, body) in zip(heads, included, strict=True):
        beyond_reserve = max(0, len(body) - len(_CUT))
        parts += [head, body if beyond_reserve <= room else body[:room] + _CUT, _RULE]
        room = max(0, room - beyond_reserve)
    return Section("".join([_HEADER, *parts, note]) if parts else "", included)


def _head(entry: Entry) -> str:
    # One line each, so that none of them can open a heading of its own.
    name, description, path = (" ".join(text.splitlines()) for text in entry[:3])
    location = path and f"**Location**: {path}\n\n"
    return f"## {name}\n\n**Description**: {shortened(description, LONGEST_DESCRIPTION)}\n\n{location}"


def _left_out(count: int) -> str:
    return f"{count} more skill{'s were' if count != 1 else ' was'} left out for length.\n" if count else ""
