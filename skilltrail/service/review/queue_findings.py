"""Findings that are quick enough for a whole queue: repeats, clashes of names, and the rest from a cache."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import orjson

from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.domain.results import REMOVALS
from skilltrail.domain.scopes import PROJECT_PREFIX, SOURCE_PREFIX, USER, SkillKey
from skilltrail.projections.skills import SkillView
from skilltrail.service.disclosure import suspension_of, trail_for
from skilltrail.service.discovery import Discovery
from skilltrail.service.library import Library
from skilltrail.service.previews import PendingProposal, preview_of
from skilltrail.service.retired_copies import is_copy_of
from skilltrail.service.review.precedents import Attempt, precedent, with_words
from skilltrail.service.review.suspended_text import SuspendedTexts
from skilltrail.service.review.threads import rules_left_behind
from skilltrail.service.rollbacks import channels_moved_by

# Of two skills with one name, an agent is served the one whose kind of scope comes first.
_PRECEDENCE = (AGENT_PREFIX, PROJECT_PREFIX, USER, SOURCE_PREFIX)


class ListedFinding(NamedTuple):
    """The fields of a `Finding`, so that listing the queue need not load the rules for text, and YAML."""

    kind: str
    message: str
    path: str | None = None
    line: int | None = None


class NameClashes:
    """Finds clashes of names. They depend on the other skills, so none is ever remembered."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def clashes(self, proposal: PendingProposal) -> list[ListedFinding]:
        """The skills that a proposal would hide, be hidden by, uncover or displace."""
        if proposal.destination:
            arrival = proposal._replace(**proposal.final_key._asdict(), destination=None)
            there = (it for it in self.clashes(arrival) if str(proposal.key) not in it.message)
            departure = proposal._replace(action="archive", destination=None)
            left = self.clashes(departure) if arrival.name != proposal.name else ()
            return [ListedFinding("move", f"Moves {proposal.key} to {proposal.destination}."), *there, *left]
        named = [
            it for it in self._library.store.views.skills.named(proposal.name) if self._may_see(it, proposal)
        ]
        is_active = any(it.key == proposal.key and it.status == "active" for it in named)
        is_removal = proposal.action in REMOVALS
        if proposal.stale or is_active != is_removal:
            return []  # No skill comes or goes.
        clashes = []
        for rival, wins in self._rivals(proposal.key, named, is_removal):
            if not is_removal:
                effect = f"Is hidden by {rival}, which" if wins else f"Hides {rival}: this one"
                clashes.append(ListedFinding("shadowing", f"{effect} is served to an agent that has both."))
            elif not wins:
                clashes.append(
                    ListedFinding("shadowing", f"Uncovers {rival}, which is then served in its place.")
                )
        for skill in named if not is_removal and proposal.action not in ("restore", "rollback") else ():
            if skill.status == "archived":
                effect = ", which then leaves the archive" if skill.key == proposal.key else ""
                clashes.append(
                    ListedFinding("archived", f"Takes the name of the archived skill {skill.key}{effect}.")
                )
        return clashes

    def _rivals(self, key: SkillKey, named: list[SkillView], is_removal: bool) -> Iterator[tuple[str, bool]]:
        """Each skill that an agent could have beside this one, and whether it wins over this one."""
        library = self._library
        folders = {library.folder_of(key)}
        for skill in named:
            if skill.status == "active" and skill.key != key and self._can_meet(skill.scope, key.scope):
                folders.add(library.folder_of(skill.key))
                yield f"the skill {skill.key}", self._rank(skill.scope) < self._rank(key.scope)
        discovered = library.discovery.find_named(key.name)
        folder = discovered.skill.folder if discovered else self._default_folders.holder_of(key.name)
        if not folder or os.path.realpath(folder) in {os.path.realpath(it) for it in folders if it}:
            return
        # A copy in a default folder stays hidden once its skill is gone.
        if discovered or not (is_removal and is_copy_of(library.store.views, library.layout(), key, folder)):
            yield f"the source skill in {folder}", discovered is not None

    @cached_property
    def _default_folders(self) -> Discovery:
        """Agents find skills there, even if the reviewer's own program looks in no folder."""
        discovery = self._library.discovery.another(enabled=True)
        discovery.scan()
        return discovery

    def _may_see(self, skill: SkillView, proposal: PendingProposal) -> bool:
        library = self._library
        return not library.actor.is_agent or skill.scope in (proposal.scope, *library.scopes())

    def _can_meet(self, one: str, other: str) -> bool:
        """Two agents never share their skills, and two projects only if one lies in the other."""
        return _kind(one) != _kind(other) or {one, other} <= set(self._library.scopes())

    def _rank(self, scope: str) -> tuple[int, int]:
        return _kind(scope), [*self._library.scopes(), scope].index(scope)


def _kind(scope: str) -> int:
    return next(rank for rank, prefix in enumerate(_PRECEDENCE) if scope.startswith(prefix))


def standing_findings(
    library: Library, proposal: PendingProposal, names: NameClashes, suspended: SuspendedTexts
) -> list[ListedFinding]:
    """Those that depend on more than the proposal's files, and so are never cached."""
    return [
        *_suspension(library, proposal, suspended),
        *_repeats(library, proposal),
        *_moved_channels(library, proposal),
        *names.clashes(proposal),
        *_lost_rules(library, proposal),
    ]


def _suspension(
    library: Library, proposal: PendingProposal, suspended: SuspendedTexts
) -> Iterator[ListedFinding]:
    if entry := suspension_of(library.store.views, proposal.key):
        ends = " Approving this serves it again." * (proposal.action in ("resume", "restore"))
        yield ListedFinding("suspended", f"{entry.actor} suspended this skill{with_words(entry)}{ends}")
    if original := suspended.original_in(proposal.id):
        yield ListedFinding("suspended", f"Has the text of {original}, which is suspended.")


def _lost_rules(library: Library, proposal: PendingProposal) -> Iterator[ListedFinding]:
    if rules := rules_left_behind(library.store.views, proposal):
        yield ListedFinding("policy", f"These rules stop applying under the new name: {'; '.join(rules)}.")


def _moved_channels(library: Library, proposal: PendingProposal) -> Iterator[ListedFinding]:
    views = library.store.views
    skill = views.skills.get(proposal.key) if proposal.action == "rollback" else None
    for channel, pointer, is_new in (
        channels_moved_by(proposal, proposal.key, skill.pointers, views) if skill else ()
    ):
        to = f"back to revision {pointer.revision}" if pointer else "to this text"
        yield ListedFinding("channel", f"Also moves {channel} {to}{', which it has never served' * is_new}.")


def _repeats(library: Library, proposal: PendingProposal) -> list[ListedFinding]:
    """The finding for a change that people have turned down before."""
    views = library.store.views
    if (view := views.proposals.get(proposal.id)) is None:
        return []
    said = precedent(trail_for(library.actor, views), view.key, view.id, Attempt.of(view), views.contents())
    return [ListedFinding("repeat", said)] if said else []


# Raise this when the rules for findings change.
_VERSION = 4


def cached_findings(library: Library, proposals: Sequence[PendingProposal]) -> list[list[ListedFinding]]:
    """Each proposal's findings. A near duplicate is left out: finding one takes the search index."""
    file = Path(library.workspace.cache_folder, f"pending-findings.{_VERSION}.json")
    known: dict[str, list[ListedFinding]] = {}
    with suppress(OSError, ValueError, TypeError):
        known = {
            key: [*map(ListedFinding._make, rows)]
            for key, rows in dict(orjson.loads(file.read_bytes())).items()
        }
    # A stale proposal has no digest, and can still be edited.
    keys = [f"{proposal.id} {proposal.tree} {proposal.digest}" for proposal in proposals]
    found = {
        key: known[key] if key in known else _findings(proposal, library)
        for key, proposal in zip(keys, proposals, strict=True)
    }
    if found.keys() - known.keys():
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(orjson.dumps(found, default=tuple))
    names, suspended = NameClashes(library), SuspendedTexts(library.store.views)
    return [
        standing_findings(library, proposal, names, suspended)
        + ([] if library.is_withheld(proposal.key) else found[key])
        for key, proposal in zip(keys, proposals, strict=True)
    ]


def _findings(proposal: PendingProposal, library: Library) -> list[ListedFinding]:
    from skilltrail.domain.findings import findings  # Only a proposal that is new to the cache pays for this.

    views = library.store.views
    with views.database.read():
        if (view := views.proposals.get(proposal.id)) is None:
            return []  # It was decided meanwhile.
        change = preview_of(view, views)
    return [ListedFinding(*it) for it in findings(change.before, change.after, permanent=proposal.permanent)]
