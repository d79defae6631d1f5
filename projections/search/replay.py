"""Which example prompts change hands when one skill's name or description changes."""

from array import array
from typing import NamedTuple

from skilltrail.projections.search.ranking import times_chance
from skilltrail.projections.search.segment import Corpus, Postings
from skilltrail.projections.search.terms import Vocabulary
from skilltrail.projections.search.weights import Indexed, weigh

# Any rewording moves a fit a little, and so flips near ties. A prompt counts if its fit moves by this factor.
CLEAR_CHANGE = 1.25
# A description alone has less to match than a whole skill, so a pick needs only this share of chance's fit.
LEAST_FIT = 0.5
# Keys that no skill can have.
_OLD, _NEW, _NOBODY = "/old", "/new", ""


class Shift(NamedTuple):
    """A prompt, and the skill that it goes to or comes from. That is empty if it then picks none."""

    prompt: str
    other: str


class Replay:
    """Ranks prompts against a skill's old and new text at once, so that nothing else differs between them.

    `old` is None for a new skill. Skills in `library` that have either name are replaced, and are no rivals.
    """

    def __init__(self, library: Corpus, old: Indexed | None, new: Indexed) -> None:
        self._corpus = _Extended(library, {_OLD: old or Indexed("", ""), _NEW: new})
        self._numbers = {key: number for number, key in enumerate(self._corpus.keys)}
        self._replaced = {_OLD, _NEW, new.name, (old or new).name}

    def lost(self, prompt: str) -> Shift | None:
        """If the skill's own prompt picked it, and no longer would."""
        old, new = self._fits(prompt, _OLD, _NEW)
        if old < CLEAR_CHANGE * new:
            return None
        rival, best = self._best_other(prompt)
        return Shift(prompt, rival) if new < best <= old else None

    def taken(self, prompt: str, owner: str) -> Shift | None:
        """If another skill's prompt picked that skill, and would now pick this one."""
        old, new, held = self._fits(prompt, _OLD, _NEW, owner)
        # Few prompts get past this, so few are ranked against the whole library.
        if not (old < held < new and new >= CLEAR_CHANGE * old):
            return None
        return Shift(prompt, owner) if self._best_other(prompt)[0] == owner else None

    def _fits(self, prompt: str, *keys: str) -> list[float]:
        fits = times_chance(self._corpus, prompt, [self._numbers[it] for it in keys if it in self._numbers])
        return [fits.get(key, 0.0) for key in keys]

    def _best_other(self, prompt: str) -> tuple[str, float]:
        fits = times_chance(self._corpus, prompt) | {_NOBODY: LEAST_FIT}
        best = min(fits.keys() - self._replaced, key=lambda key: (-fits[key], key))
        return best, fits[best]


class _Extended(Corpus):
    """A corpus and a few more skills, which are never stored. The corpus keeps the postings it has read."""

    def __init__(self, corpus: Corpus, skills: dict[str, Indexed]) -> None:
        self.keys = [*corpus.keys, *skills]
        self._corpus = corpus
        self._weights = [weigh(skill, Vocabulary()) for skill in skills.values()]

    def postings(self, term: int) -> Postings:
        known = self._corpus.postings(term)
        more = {number: it[term] for number, it in enumerate(self._weights, self._corpus.size) if term in it}
        if not more:
            return known
        return Postings(
            array("I", known.skills) + array("I", more), bytes(known.weights) + bytes(more.values())
        )
