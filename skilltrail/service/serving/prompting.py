"""The list of skills in a system prompt, kept within a budget and stable byte for byte."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, zip_longest
from typing import NamedTuple

from skilltrail.domain.errors import NO_ACCESS
from skilltrail.domain.names import stored_name
from skilltrail.domain.text.showing import visible
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.listings import Listing

# In characters: about 10,000 tokens, or a hundred skills.
DEFAULT_BUDGET = 40_000
LONGEST_DESCRIPTION = 1_536
# Once skills must be left out, one long description would cost several others their place.
LONGEST_WHEN_CROWDED = 400

_OPENING, _CLOSING = "<available_skills>\n", "</available_skills>"


class Wanted(NamedTuple):
    # None: no limit.
    budget: int | None = DEFAULT_BUDGET
    # None: every skill on offer.
    names: frozenset[str] | None = None
    # From the chosen bundles.
    instructions: tuple[str, ...] = ()


class Prompter:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._rendered: tuple[int, dict[Wanted, str]] = -1, {}
        self._uses: Mapping[str, int] | None = None

    def prompt(self, wanted: Wanted) -> str:
        """The empty text if there is nothing to offer."""
        generation, prompts = self._rendered
        if generation != self._catalog.generation:
            self._rendered = _, prompts = self._catalog.generation, {}
            self._uses = None
        if wanted not in prompts:
            if len(prompts) >= 16:
                prompts = {}
                self._rendered = generation, prompts
            prompts[wanted] = self._render(wanted)
        return prompts[wanted]

    def _render(self, wanted: Wanted) -> str:
        skills = self._catalog.offer.skills
        if wanted.names is not None:
            names = {*wanted.names, *map(stored_name, wanted.names)}
            skills = {name: skill for name, skill in skills.items() if name in names}
        head = _instructions(wanted.instructions)
        if not skills:
            return head.rstrip()
        room = float("inf") if wanted.budget is None else wanted.budget - len(head + _OPENING + _CLOSING)
        entries = self._fitting(skills.values(), room, LONGEST_DESCRIPTION)
        if len(entries) < len(skills):
            ranked = self._most_important_first(skills)
            entries = self._fitting(ranked, room - len(_note(len(skills))), LONGEST_WHEN_CROWDED)
        note = _note(len(skills) - len(entries)) if len(entries) < len(skills) else ""
        return "".join([head, _OPENING, *(entries[name] for name in sorted(entries)), note, _CLOSING])

    def _fitting(self, skills: Iterable[Listing], room: float, longest: int) -> dict[str, str]:
        entries = {}
        for skill in skills:
            entry = (
                f"  <skill>\n    <name>{_as_text(skill.name)}</name>\n"
                f"    <description>{_as_text(shortened(skill.description, longest))}</description>\n"
                f"    <location>{_as_text(self._catalog.location(skill))}</location>\n  </skill>\n"
            )
            if (room := room - len(entry)) < 0:
                break
            entries[skill.name] = entry
        return entries

    def _most_important_first(self, skills: Mapping[str, Listing]) -> Iterator[Listing]:
        """The places take turns, so that a library of thousands cannot crowd out a project's few skills.

        Each puts forward its most used skills, then its most recently approved.
        """
        uses = self._count_uses()
        waiting, queues = dict(skills), []
        for layer in self._catalog.layers():
            queue = [waiting.pop(name) for name in sorted(layer) if name in waiting]
            queue.sort(key=lambda it: -(it.position or 0))
            queue.sort(key=lambda it: -uses.get(it.name, 0))
            queues.append(queue)
        return filter(None, chain.from_iterable(zip_longest(*queues, waiting.values())))

    def _count_uses(self) -> Mapping[str, int]:
        """Once for each state of the catalog, so that using a skill never moves a prompt."""
        if self._uses is None:
            try:
                self._uses = self._catalog.library.store.usage.uses_by_name()
            except NO_ACCESS:
                self._uses = {}
        return self._uses


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def _note(left_out: int) -> str:
    count = "1 more skill is" if left_out == 1 else f"{left_out} more skills are"
    return f"  <note>{count} left out of this list. Call skill_search with your task to find them.</note>\n"


def _instructions(instructions: Iterable[str]) -> str:
    lines = "".join(f"  <instruction>{_as_text(text)}</instruction>\n" for text in instructions)
    return lines and f"<bundle_instructions>\n{lines}</bundle_instructions>\n"


def _as_text(text: str) -> str:
    """Nothing in it can close an element, make the XML ill-formed, or hide from a person who reads it."""
    if not text.isprintable():
        text = (
            "\n".join(map(visible, text.split("\n"))).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
        )
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
