"""Channels: names that point each skill at one of its approved revisions."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.event_types import EVENT_TYPES

# A channel's name stands in events, where no purge reaches it, so it is too short to be a secret.
_NAME = re.compile(r"[a-z][a-z0-9._-]{0,23}")


# Where a channel is asked for, this stands for none: the latest approved revisions.
LATEST = "latest"


class Pointer(NamedTuple):
    """The revision that a channel serves of a skill."""

    revision: int
    tree: str
    # The revisions that it served before, oldest first. Taking a promotion back leads to the last.
    earlier: tuple[int, ...] = ()


Pointers = Mapping[str, Pointer]


def check_channel(name: object) -> None:
    """Refuses a name that no channel may have."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InvalidInputError(
            "A channel is named by up to 24 lowercase letters, digits, '.', '_' and '-', like 'production'."
        )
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
        earlier = (
            old.earlier[:-1] if old and event == "demoted" else (*old.earlier, old.revision) if old else ()
        )
        return others | {fields["channel"]: Pointer(revision, tree, earlier)}
    if EVENT_TYPES[event].revises and not was_active:
        pointers = {}  # This is another skill than the one that was promoted under its name.
    for channel in fields.get("channels", ()):
        # No later step back may lead to what a rollback took back.
        kept = (it for it in pointers[channel].earlier if it < fields["to"]) if channel in pointers else ()
        pointers = {**pointers, channel: Pointer(fields["revision"], fields["tree"], tuple(kept))}
    return pointers
