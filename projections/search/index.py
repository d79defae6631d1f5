"""Finds the skills that match a text, and those that fit a task."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path

from skilltrail.domain.defaults import SIMILARITY_THRESHOLD
from skilltrail.projections.search.cache import SUFFIX, SegmentCache
from skilltrail.projections.search.inputs import is_revision
from skilltrail.projections.search.ranking import Hit, rank
from skilltrail.projections.search.segment import CAPACITY, Corpus, Entry, Segment, Weights, build
from skilltrail.projections.search.terms import Vocabulary
from skilltrail.projections.search.weights import Indexed, weigh

MERGE_WIDTH = 8  # this many segments of like size become one
WORTH_FETCHING = 200  # fewer skills are quicker to index here


class SearchIndex:
    """An index, safe across threads, forks and processes. `folder` is a disposable cache, if any.

    `fetch` gives segments that were built elsewhere, in the format that its argument names.
    """

    def __init__(self, folder: Path | None, fetch: Callable[[str], Iterable[bytes]] = lambda _: ()) -> None:
        self._fetch = fetch
        self._cache = SegmentCache(folder)
        self._corpus = Corpus({}, {})

    def update(self, versions: Mapping[str, str], load: Callable[[str], Indexed | None]) -> None:
        """Makes the index hold exactly these keys, each at the given content digest.

        `load` is called only for what is in neither the index nor its folder. A key for which it returns
        None is left out until its digest changes. If it raises, the index stays as it was.
        """
        before = self._corpus
        if versions == before.versions:
            return
        versions, segments = dict(versions), dict(before.segments)
        missing = versions.items() - before.versions.items()
        for segment in segments.values():
            missing.difference_update(segment.entries)
        for name, segment in self._cache.holding(missing, known=before.segments):
            segments[name] = segment
            missing.difference_update(segment.entries)
        if sum(is_revision(version) for _, version in missing) >= WORTH_FETCHING:
            for name, segment in self._cache.adopt(self._fetch(SUFFIX), missing):
                segments[name] = segment
                missing.difference_update(segment.entries)
        built = self._store(_weighed(sorted(missing), load))
        corpus = Corpus(versions, segments | built)
        if built:
            corpus = self._merged(corpus)
            self._cache.tidy(in_use=corpus.segments)
        self._corpus = corpus

    @property
    def corpus(self) -> Corpus:
        """The skills as of the last update."""
        return self._corpus

    def search(self, text: str, limit: int = 10) -> list[Hit]:
        """The best matches first. The text is plain words: nothing in it is syntax."""
        return rank(self._corpus, text, limit)

    def select(self, task: str, limit: int = 3, threshold: float = SIMILARITY_THRESHOLD) -> list[Hit]:
        """Only the skills that fit the task: often none."""
        return [hit for hit in self.search(task, limit) if hit.score >= threshold]

    def _store(self, skills: Iterator[tuple[Entry, Weights]]) -> dict[str, Segment]:
        segments = {}
        for first in skills:
            segment = build(chain([first], islice(skills, CAPACITY - 1)))
            segments[self._cache.save(segment)] = segment
        return segments

    def _merged(self, corpus: Corpus) -> Corpus:
        """Keeps segments few, merging like with like so that a small change seldom rewrites a large one."""
        tiers: dict[int, list[str]] = {}
        for name in corpus.segments:
            if (share := corpus.share(name)) <= CAPACITY // 2:
                tiers.setdefault((share.bit_length() - 1) // 3, []).append(name)
        crowded = [name for tier in tiers.values() if len(tier) >= MERGE_WIDTH for name in tier]
        if not crowded:
            return corpus
        segments = dict(corpus.segments)
        segments |= self._store(_current([segments.pop(name) for name in crowded], corpus.versions))
        return Corpus(corpus.versions, segments)


def _weighed(
    entries: Iterable[Entry], load: Callable[[str], Indexed | None]
) -> Iterator[tuple[Entry, Weights]]:
    vocabulary = Vocabulary()
    for key, digest in entries:
        if skill := load(key):
            yield (key, digest), weigh(skill, vocabulary)


def _current(segments: Iterable[Segment], versions: Mapping[str, str]) -> Iterator[tuple[Entry, Weights]]:
    wanted = dict(versions)
    for segment in segments:
        for (key, digest), weights in segment.skills():
            if wanted.get(key) == digest:
                del wanted[key]
                yield (key, digest), weights
