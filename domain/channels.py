"""Channels: names that point each skill at one of its approved revisions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.event_types import EVENT_TYPES
from skilltrail.domain.paths import check_portable

# A channel's name stands in events, where no purge reaches it, so it is too short to be a secret.
_NAME = re.compile(r"[a-z][a-z0-9._-]{0,23}")


# Where a channel is asked for, this stands for none: the latest approved revisions.
LATEST = "latest"


_BEFORE_A_MOVE = 0


class Pointer(NamedTuple):
    """The revision that a channel serves of a skill."""

    revision: int
    tree: str
    # The revisions that it served before, oldest first. Taking a promotion back leads to the last.
    earlier: tuple[int, ...] = ()

    @property
    def came_by_move(self) -> bool:
        """Whether a step back would lead to what the channel served under the skill's old name."""
        return self.earlier[-1:] == (_BEFORE_A_MOVE,)


Pointers = Mapping[str, Pointer]


def check_channel(name: object) -> None:
    """Refuses a name that no channel may have."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InvalidInputError(
            "A channel is named by up to 24 lowercase letters, digits, '.', '_' and '-', like 'production'."
        )
    check_portable(name)  # It names a folder.
    if name == LATEST:
        raise InvalidInputError(f"'{LATEST}' is what is served with no channel; choose another name.")


def pointers_after(pointers: Pointers, was_active: bool, event: str, fields: Mapping[str, Any]) -> Pointers:
    """A skill's pointers, by channel, after an event that took effect."""
    revision, tree = fields.get("revision"), fields.get("tree")
    if EVENT_TYPES[event].points:
        others = dict(pointers)
        old = others.pop(fields["channel"], None)
        if not (revision and tree):
            return others
        served = (*old.earlier, old.revision) if old else ()
        if event == "demoted":
            served = served[: max((index for index, it in enumerate(served) if it == revision), default=0)]
        return others | {fields["channel"]: Pointer(revision, tree, served)}
    if EVENT_TYPES[event].revises and not was_active:
        pointers = {}  # This is another skill than the one that was promoted under its name.
    for channel in fields.get("channels", ()):
        # No later step back may lead to what a rollback took back.
        kept = (
            (it for it in pointers[channel].earlier if it < fields["to"])
            if event == "rolled_back"
            else [_BEFORE_A_MOVE]
        )
        pointers = {**pointers, channel: Pointer(fields["revision"], fields["tree"], tuple(kept))}
    return pointers


class Retreat(NamedTuple):
    """Where a rollback leaves a channel that serves what it takes back."""

    channel: str
    # What it returns to. None: it gets the rollback's own revision.
    pointer: Pointer | None
    # Whether that is a text which was never promoted to it.
    is_new_text: bool


def is_taken_back(revision: int, tree: str, target: Pointer) -> bool:
    """Whether a rollback to `target` undoes this revision."""
    return revision > target.revision and tree != target.tree


def retreats(pointers: Pointers, target: Pointer, tree_of: Callable[[int], str | None]) -> Iterator[Retreat]:
    """Each channel returns to a text that it has served, if any. `tree_of` is None for an erased one."""
    for channel, pointer in pointers.items():
        if is_taken_back(pointer.revision, pointer.tree, target):
            numbers = (it for it in reversed(pointer.earlier) if it != _BEFORE_A_MOVE)
            served = (Pointer(number, tree) for number in numbers if (tree := tree_of(number)))
            left = [it for it in served if not is_taken_back(it.revision, it.tree, target)]
            follows = not left or any(it.tree == target.tree for it in left)
            yield Retreat(channel, None if follows else left[0], is_new_text=not left)
