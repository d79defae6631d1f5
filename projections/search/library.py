"""One process's skills, seen through segments that may hold other skills and older versions too."""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence

from skilltrail.projections.search.segment import Segment

REMEMBERED_TERMS = 20_000

Postings = tuple[Sequence[int], Sequence[int]]  # skills' numbers, ascending, and their weights for one term


class Library:
    """Immutable, so any thread may search it while another builds its successor.

    Each skill has a number, its position in `keys`. Nothing outside `versions` is ever seen or counted.
    """

    def __init__(self, versions: Mapping[str, str], segments: Mapping[str, Segment]) -> None:
        self.versions = versions
        self.keys: list[str] = []
        self.segments: dict[str, Segment] = {}
        self.missing = dict(versions)
        self._numbers: dict[str, list[int | None]] = {}
        self._postings: dict[int, Postings] = {}
        for name, segment in segments.items():
            self._adopt(name, segment)

    @property
    def size(self) -> int:
        return len(self.keys)

    def share(self, name: str) -> int:
        """How many of the library's skills the named segment supplies."""
        return len(self._numbers[name]) - self._numbers[name].count(None)

    def postings(self, term: int) -> Postings:
        if (known := self._postings.get(term)) is not None:
            return known
        skills, weights = array("I"), bytearray()
        for name, segment in self.segments.items():
            numbers = self._numbers[name]
            for slot, weight in segment.postings(term):
                if (number := numbers[slot]) is not None:
                    skills.append(number)
                    weights.append(weight)
        if len(self._postings) >= REMEMBERED_TERMS:
            self._postings.clear()
        self._postings[term] = skills, weights
        return skills, weights

    def _adopt(self, name: str, segment: Segment) -> None:
        numbers: list[int | None] = [None] * len(segment.entries)
        before = self.size
        for slot, (key, digest) in enumerate(segment.entries):
            if self.missing.get(key) == digest:
                del self.missing[key]
                numbers[slot] = len(self.keys)
                self.keys.append(key)
        if self.size > before:
            self.segments[name], self._numbers[name] = segment, numbers
