"""A segment: an immutable inverted index of some skills, and its form as bytes."""

from __future__ import annotations

import json
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from zlib import crc32

CAPACITY = 1024  # skills in one segment; bounds the memory and the time of one build or merge

Entry = tuple[str, str]  # a skill's key and its content digest
Weights = Mapping[int, int]  # how strongly, up to 255, a skill is about each term, by its id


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
