"""A segment: an immutable inverted index of some skills, and its form as bytes."""

from __future__ import annotations

import json
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

CAPACITY = 2048  # skills in one segment; bounds the memory and the time of one build or merge

Entry = tuple[str, str]  # a skill's key and its content digest
Weights = Mapping[int, int]  # how strongly, from 1 to 255, a skill is about each of its terms


class Segment(NamedTuple):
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
    return Segment(entries, *map(memoryview, (terms, bounds, pairs[::2], array("B", pairs[1::2]))))


def encode(segment: Segment) -> bytes:
    """One line of JSON that lists the entries, then the four arrays."""
    header = json.dumps([dict(segment.entries), len(segment.terms), len(segment.slots)])
    return b"".join([header.encode(), b"\n", segment.terms, segment.bounds, segment.slots, segment.weights])


def decode(header: bytes, arrays: bytes) -> Segment:
    versions, terms, postings = json.loads(header)
    view = memoryview(arrays)
    bounds_at, slots_at, weights_at = 4 * terms, 8 * terms + 4, 8 * terms + 4 + 2 * postings
    return Segment(
        list(versions.items()),
        view[:bounds_at].cast("I"),
        view[bounds_at:slots_at].cast("I"),
        view[slots_at:weights_at].cast("H"),
        view[weights_at:],
    )
