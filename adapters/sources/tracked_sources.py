"""The list of remembered sources, in which an address counts the same however it is spelt."""

import re

from skilltrail.adapters.sources.git_address import canonical
from skilltrail.projections.folders.atomic import is_or_holds
from skilltrail.service.delivery.source_tracker import TrackedSource, Tracker


def overlap(one: str, other: str) -> bool:
    """Whether two addresses are the same, or one is a part of the other."""
    return includes(one, other) or includes(other, one)


def includes(outer: str, inner: str) -> bool:
    """Whether the second address is the first, or a part of it."""
    return is_or_holds(_plain(outer), _plain(inner))


def is_same_address(one: str, other: str) -> bool:
    """Whether two addresses differ at most in their spelling."""
    return _plain(one) == _plain(other)


def with_request(tracker: Tracker, sources: list[TrackedSource], asked: TrackedSource) -> list[TrackedSource]:
    """The sources after an import. Its skills leave any other version of the source that they followed."""
    address = tracker.resolved(asked.address)
    names = set(asked.places if asked.only is None else asked.only)
    takes_all = asked.only is None
    result, position = [], None
    for source in sources:
        other = tracker.resolved(source.address)
        if not overlap(other, address):
            result.append(source)
            continue
        is_same = is_same_address(other, address)
        carried = {name: it for name, it in source.installations.items() if is_same or name in names}
        asked = asked.but(installations=carried | asked.installations, renames=source.renames | asked.renames)
        if is_same and (takes_all or (source.ref == asked.ref and not source.is_inferred)):
            only = None if source.only is None or asked.only is None else {*source.only, *asked.only}
            places = asked.places if takes_all else source.places | asked.places
            asked, position = asked.but(only=only and tuple(sorted(only)), places=places), len(result)
        elif source.only is None:
            # Of two that take every skill, the later one counts.
            result, position = [*result, source], None
        elif left := tuple(name for name in source.only if name not in names):
            result.append(source.but(only=left))
    result.insert(len(result) if position is None else position, asked)
    return result


def source_of(tracker: Tracker, address: str, names: list[str]) -> TrackedSource | None:
    """The source that a skill is updated from. One that asks for it by name wins, and then the latest."""
    taking = [
        it
        for it in reversed(tracker.sources)
        if any(map(it.takes, names)) and overlap(tracker.resolved(it.address), address)
    ]
    return min(taking, key=lambda it: it.only is None, default=None)


def _plain(address: str) -> str:
    return re.sub(r"\.git(?=/|$)", "", canonical(address))
