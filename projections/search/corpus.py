"""One process's skills, seen through segments that may hold other skills and older versions too."""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from skilltrail.projections.search.segment import Segment, term_id

REMEMBERED_TERMS = 20_000


class Postings(NamedTuple):
    """The numbers of the skills that hold a term, ascending, and its weight in each."""

    skills: Sequence[int]
    weights: Sequence[int]


_NOWHERE = Postings((), ())


class Corpus:
    """The skills to rank. It is immutable, so any thread may search it while another builds its successor.

    Each skill has a number, its position in `keys`. Nothing outside `versions` is ever seen or counted.
    """

    def __init__(self, versions: Mapping[str, str], segments: Mapping[str, Segment]) -> None:
        self.versions = versions
        self.keys: list[str] = []
        self.segments: dict[str, Segment] = {}
        self._unplaced = dict(versions)
        self._numbers: dict[str, list[int | None]] = {}
        self._postings: dict[str, Postings] = {}
        for name, segment in segments.items():
            self._adopt(name, segment)

    @property
    def size(self) -> int:
        return len(self.keys)

    def share(self, name: str) -> int:
        """How many of the library's skills the named segment supplies."""
        return len(self._numbers[name]) - self._numbers[name].count(None)

    def postings(self, term: str) -> Postings:
        """Where a term occurs."""
        if (known := self._postings.get(term)) is not None:
            return known
        skills, weights, wanted = array("I"), bytearray(), term_id(term)
        for name, segment in self.segments.items():
            numbers = self._numbers[name]
            for slot, weight in segment.postings(wanted):
                if (number := numbers[slot]) is not None:
                    skills.append(number)
                    weights.append(weight)
        if len(self._postings) >= REMEMBERED_TERMS:
            self._postings.clear()
        postings = self._postings[term] = Postings(skills, weights) if skills else _NOWHERE
        return postings

    def _adopt(self, name: str, segment: Segment) -> None:
        numbers: list[int | None] = [None] * len(segment.entries)
        before = self.size
        for slot, (key, digest) in enumerate(segment.entries):
            if self._unplaced.get(key) == digest:
                del self._unplaced[key]
                numbers[slot] = len(self.keys)
                self.keys.append(key)
        if self.size > before:
            self.segments[name], self._numbers[name] = segment, numbers
