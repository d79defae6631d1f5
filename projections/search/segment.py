"""Segments, which are immutable inverted indexes, and the corpus that one process sees through them."""

import json
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from struct import Struct
from typing import NamedTuple

CAPACITY = 1024  # skills in one segment; bounds the memory and the time of one build or merge

Entry = tuple[str, str]  # a skill's key and its content digest
Weights = Mapping[int, int]  # how strongly, up to 255, a skill is about each term, by its id
REMEMBERED_TERMS = 20_000
BUCKET_BITS = 14  # the leading bits of a term that choose its bucket; each gets some 20 postings
_POSTING = Struct("=IHBx")  # a term, a slot and a weight


@dataclass(frozen=True, eq=False)
class Segment:
    """The postings of some skills, in a hash table by term.

    A bucket holds its postings in order of slot. Sorting them by term would cost more than scanning it does.
    """

    entries: list[Entry]
    bounds: memoryview  # the postings of bucket i are those from bounds[i] up to bounds[i + 1]
    terms: memoryview  # for each posting, its term
    slots: memoryview  # for each posting, a position in `entries`
    weights: memoryview  # for each posting, its weight

    def candidates(self, term: int) -> Iterable[tuple[int, int, int]]:
        """The term, slot and weight of each posting in the term's bucket, if any of them is the term's."""
        bounds = self.bounds
        bucket = term * (len(bounds) - 1) >> 32
        span = slice(bounds[bucket], bounds[bucket + 1])
        terms = self.terms[span].tolist()
        return zip(terms, self.slots[span], self.weights[span], strict=True) if term in terms else ()

    def skills(self) -> Iterator[tuple[Entry, Weights]]:
        """What the segment was built from, so that merging needs no skill's text."""
        weights: list[dict[int, int]] = [{} for _ in self.entries]
        for term, slot, weight in zip(self.terms, self.slots, self.weights, strict=True):
            weights[slot][term] = weight
        return zip(self.entries, weights, strict=True)


def build(skills: Iterable[tuple[Entry, Weights]]) -> Segment:
    """A segment of these skills."""
    entries: list[Entry] = []
    buckets, pack = [bytearray() for _ in range(1 << BUCKET_BITS)], _POSTING.pack
    shift = 32 - BUCKET_BITS
    for slot, (entry, weights) in enumerate(skills):
        entries.append(entry)
        for term, weight in weights.items():
            buckets[term >> shift] += pack(term, slot, weight)
    rows = b"".join(buckets)
    terms, slots, strengths = array("I", rows)[::2], array("H", rows)[2::4], rows[6::8]
    # A small segment needs fewer buckets, so neighbours are joined.
    joined = CAPACITY >> min(len(entries), CAPACITY - 1).bit_length()
    bounds = array("I", [at // _POSTING.size for at in [0, *accumulate(map(len, buckets))][::joined]])
    return Segment(entries, memoryview(bounds), memoryview(terms), memoryview(slots), memoryview(strengths))


def encode(segment: Segment) -> bytes:
    """A header, one line of JSON that lists the entries, then the number of bounds and the four arrays."""
    header = json.dumps(dict(segment.entries)).encode()
    count = array("I", [len(segment.bounds)])
    return b"".join([header, b"\n", count, segment.bounds, segment.terms, segment.slots, segment.weights])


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
    bounds = take(4 * count).cast("I")
    size = bounds[-1]
    return Segment(entries, bounds, take(4 * size).cast("I"), take(2 * size).cast("H"), take(size))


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
        """Where a term occurs."""
        if (known := self._postings.get(term)) is not None:
            return known
        skills, weights = array("I"), bytearray()
        for name, segment in self.segments.items():
            numbers = self._numbers[name]
            for found, slot, weight in segment.candidates(term):
                if found == term and (number := numbers[slot]) is not None:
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
