"""Skills in a prompt: listed in XML or whole in Markdown, within a budget, or with their arguments."""

import re
import shlex
import sys
from collections.abc import Iterable
from typing import NamedTuple

from skilltrail.domain.text.display import visible

LONGEST_DESCRIPTION = 1_536
# Once skills must be left out, one long description would cost several others their place.
LONGEST_WHEN_CROWDED = 400

_OPENING, _CLOSING = "<available_skills>\n", "</available_skills>"
_CUT = "… [Cut for length. Read the whole skill at its location.]"
_RULE = "\n\n---\n\n"
_HEADER = (
    "# Available Skills\n\nEach skill below holds instructions for one kind of task. "
    "Follow those that apply. A skill's other files are beside its location.\n\n"
)
_VARIABLE = r"\{(?:PRAISON|CLAUDE)_"
_PLACEHOLDER = (
    rf"(?P<escaped>(?<!\\)\\\$(?=\d|ARGUMENTS|{_VARIABLE}))"
    r"|\$ARGUMENTS\[(?P<long>\d{1,3})\]|(?<!\w)\$(?P<short>\d)\b(?![.,]\d)|(?P<all>\$ARGUMENTS)"
    rf"|\${_VARIABLE}(?P<variable>SKILL_DIR|SESSION_ID)\}}"
)


class SkillMetadata(NamedTuple):
    """A skill as a list shows it. `location` is the path of its SKILL.md."""

    name: str
    description: str
    location: str


class WholeSkill(NamedTuple):
    """A skill with its body. `path` is that of its SKILL.md."""

    name: str
    description: str
    path: str
    content: str


def shortened(text: str, limit: int) -> str:
    """The text, cut to a length with an ellipsis."""
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def render_list(
    by_name: Iterable[SkillMetadata],
    by_rank: Iterable[SkillMetadata],
    total: int,
    instructions: Iterable[str],
    budget: int | None,
) -> tuple[str, list[str]]:
    """Bundles' instructions then the skills, and the names listed. `by_rank` is read only if not all fit."""
    lines = "".join(f"  <instruction>{as_xml(text)}</instruction>\n" for text in instructions)
    head = lines and f"<bundle_instructions>\n{lines}</bundle_instructions>\n"
    if not total:
        return head.rstrip(), []
    room = sys.maxsize if budget is None else budget - len(head + _OPENING + _CLOSING)
    entries = _fitting(by_name, room, LONGEST_DESCRIPTION)
    if len(entries) < total:
        entries = _fitting(by_rank, room - len(_note(total)), LONGEST_WHEN_CROWDED)
    note = _note(total - len(entries)) if len(entries) < total else ""
    names = sorted(entries)
    return "".join([head, _OPENING, *(entries[name] for name in names), note, _CLOSING]), names


def _fitting(skills: Iterable[SkillMetadata], room: int, longest: int) -> dict[str, str]:
    entries = {}
    for name, description, location in skills:
        entry = (
            f"  <skill>\n    <name>{as_xml(name)}</name>\n"
            f"    <description>{as_xml(shortened(description, longest))}</description>\n"
            f"    <location>{as_xml(location)}</location>\n  </skill>\n"
        )
        if (room := room - len(entry)) < 0:
            break
        entries[name] = entry
    return entries


def _note(left_out: int) -> str:
    count = "1 more skill is" if left_out == 1 else f"{left_out} more skills are"
    return f"  <note>{count} left out of this list. Call skill_search with your task to find them.</note>\n"


def as_xml(text: str) -> str:
    """Escaped text: nothing in it can close an element, make the XML ill-formed, or hide from a reader."""
    if not text.isprintable():
        text = "\n".join(map(visible, text.split("\n")))
        text = text.replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def render_section(
    entries: Iterable[WholeSkill], total: int, budget: int | None
) -> tuple[str, list[WholeSkill]]:
    """Whole skills, and which were included. All that fit are described; bodies get the room left."""
    room = sys.maxsize if budget is None else budget - len(_HEADER) - len(_left_out(total))
    included: list[WholeSkill] = []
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
    return "".join([_HEADER, *parts, note]) if parts else "", included


def _head(entry: WholeSkill) -> str:
    # One line each, so that none of them can open a heading of its own.
    name, description, path = (" ".join(text.splitlines()) for text in entry[:3])
    location = path and f"**Location**: {path}\n\n"
    return f"## {name}\n\n**Description**: {shortened(description, LONGEST_DESCRIPTION)}\n\n{location}"


def _left_out(count: int) -> str:
    return f"{count} more skill{'s were' if count != 1 else ' was'} left out for length.\n" if count else ""


def filled_in(body: str, arguments: str, folder: str, session: str) -> str:
    """The body with its placeholders replaced, in one pass, so that an argument is never taken for one.

    A `$N` with no such argument stays, and a backslash before a placeholder makes it plain text. If no
    argument found a place, they are appended.
    """
    try:
        words = shlex.split(arguments)
    except ValueError:
        words = arguments.split()
    placed = False

    def value(found: re.Match[str]) -> str:
        nonlocal placed
        if found["escaped"]:
            return "$"
        if found["variable"]:
            return folder if found["variable"] == "SKILL_DIR" else session
        index = found["long"] or found["short"]
        if index and int(index) >= len(words):
            return found[0]
        placed = True
        return words[int(index)] if index else arguments

    text = re.sub(_PLACEHOLDER, value, body)
    return text if placed or not arguments else f"{text}\n\nARGUMENTS: {arguments}"
