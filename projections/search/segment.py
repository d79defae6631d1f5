"""Segments, which are immutable inverted indexes, and the corpus that one process sees through them."""

import json
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from zlib import crc32

CAPACITY = 1024  # skills in one segment; bounds the memory and the time of one build or merge

Entry = tuple[str, str]  # a skill's key and its content digest
Weights = Mapping[int, int]  # how strongly, up to 255, a skill is about each term, by its id
REMEMBERED_TERMS = 20_000


def term_ids(terms: Iterable[str]) -> Iterator[int]:
    """Terms are stored as hashes. Two that collide are taken for one, which costs a stray match at worst."""
    return map(crc32, map(str.encode, terms))


def term_id(term: str) -> int:
    """The hash of one term."""
    return next(term_ids((term,)))


@dataclass(frozen=True, eq=False)
class Segment:
    """The postings of some skills, by term."""

    entries: list[Entry]
    terms: memoryview  # sorted
    bounds: memoryview  # the postings of terms[i] are those from bounds[i] up to bounds[i + 1]
    slots: memoryview  # for each posting, a position in `entries`
    weights: memoryview  # for each posting, its weight

    def postings(self, term: int) -> Iterable[tuple[int, int]]:
        """The slot and weight of each skill that holds the term."""
        at = bisect_left(self.terms, term)
        return self._postings_at(at) if at < len(self.terms) and self.terms[at] == term else ()

    def skills(self) -> Iterator[tuple[Entry, Weights]]:
        """What the segment was built from, so that merging needs no skill's text."""
        weights: list[dict[int, int]] = [{} for _ in self.entries]
        for at, term in enumerate(self.terms):
            for slot, weight in self._postings_at(at):
                weights[slot][term] = weight
        return zip(self.entries, weights, strict=True)

    def _postings_at(self, at: int) -> Iterable[tuple[int, int]]:
        span = slice(self.bounds[at], self.bounds[at + 1])
        return zip(self.slots[span], self.weights[span], strict=True)


def build(skills: Iterable[tuple[Entry, Weights]]) -> Segment:
    """A segment of these skills."""
    entries: list[Entry] = []
    postings: defaultdict[int, list[int]] = defaultdict(list)
    for slot, (entry, weights) in enumerate(skills):
        entries.append(entry)
        for term, weight in weights.items():
            postings[term] += slot, weight
    terms, bounds, pairs = array("I", sorted(postings)), array("I", [0]), array("H")
    for term in terms:
        pairs.fromlist(postings[term])
        bounds.append(len(pairs) // 2)
    slots, strengths = pairs[::2], array("B", pairs[1::2])
    return Segment(entries, memoryview(terms), memoryview(bounds), memoryview(slots), memoryview(strengths))


def encode(segment: Segment) -> bytes:
    """A header, one line of JSON that lists the entries, then the number of terms and the four arrays."""
    header = json.dumps(dict(segment.entries)).encode()
    count = array("I", [len(segment.terms)])
    return b"".join([header, b"\n", count, segment.terms, segment.bounds, segment.slots, segment.weights])


def decode_header(header: bytes) -> list[Entry]:
    """Raises ValueError for what is no header. It needs no checksum, so the rest can be left unread."""
    versions = json.loads(header)
    if not isinstance(versions, dict):
        raise ValueError("A segment's header must be a JSON object.")
    return [(key, str(digest)) for key, digest in versions.items()]


def decode(entries: list[Entry], arrays: bytes) -> Segment:
    """The segment that `encode` wrote, from its entries and what follows the header."""
    rest = memoryview(arrays)

    def take(size: int) -> memoryview:
        nonlocal rest
        taken, rest = rest[:size], rest[size:]
        return taken

    [count] = take(4).cast("I")
    terms, bounds = take(4 * count).cast("I"), take(4 * count + 4).cast("I")
    return Segment(entries, terms, bounds, take(2 * bounds[-1]).cast("H"), take(bounds[-1]))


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
