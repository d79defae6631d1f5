"""A stale proposal's conflicts: those that an edit resolves, and those that take a choice."""

from contextlib import suppress
from typing import NamedTuple

from skilltrail.domain.errors import ErasedError
from skilltrail.domain.results import TEXTLESS
from skilltrail.domain.text.text_box import is_editable
from skilltrail.domain.tree import File, Files
from skilltrail.repository import SkillRepository
from skilltrail.types import Preview


class ConflictSides(NamedTuple):
    """A file as the skill has it, and as the proposal wants it. None is no such file."""

    current: File | None
    proposed: File | None


class Conflicts(NamedTuple):
    """The files that did not merge, by path."""

    # With conflict markers.
    texts: Files
    # Where one side is binary or has removed the file, so that there are no lines to merge.
    choices: dict[str, ConflictSides]

    def __bool__(self) -> bool:
        return bool(self.texts or self.choices)


def conflicts_of(repository: SkillRepository, preview: Preview) -> Conflicts:
    """Sorts a preview's conflicts by how they are resolved."""
    proposal = preview.proposal
    if not (proposal.stale and preview.seen) or proposal.action in TEXTLESS:
        return Conflicts({}, {})
    removed = preview.before.keys() - preview.after.keys()
    current: Files = {}
    with suppress(ErasedError):
        if skill := repository.skill(proposal.key):
            current = repository.contents().files(skill.tree, [*preview.conflicts, *removed])
    disputed = [
        *preview.conflicts,
        *(it for it in removed if current.get(it) not in (None, preview.before[it])),
    ]
    sides = {path: ConflictSides(current.get(path), preview.after.get(path)) for path in sorted(disputed)}
    choices = {
        path: both for path, both in sides.items() if not all(it and is_editable(it.content) for it in both)
    }
    return Conflicts({path: file for path, file in preview.conflicts.items() if path not in choices}, choices)
