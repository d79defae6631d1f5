"""Which example prompts change hands when one skill's name or description changes."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from skilltrail.projections.search.ranking import Query
from skilltrail.projections.search.segment import Corpus
from skilltrail.projections.search.terms import Vocabulary
from skilltrail.projections.search.weights import Indexed, weigh

# Any rewording moves a fit a little, and so flips near ties. A prompt counts if its fit moves by this factor.
CLEAR_CHANGE = 1.25
# A description alone has less to match than a whole skill, so a pick needs only this share of chance's fit.
LEAST_FIT = 0.5
REMEMBERED_TEXTS = 2_000


class Shift(NamedTuple):
    """A prompt, and the skill that it goes to or comes from. That is empty if it then picks none."""

    prompt: str
    other: str


class Redescription(NamedTuple):
    """A skill's name and description, before and after. A new skill's are empty before."""

    old: Indexed
    new: Indexed


class Replay:
    """Ranks prompts against a corpus of names and descriptions, and against both sides of a change."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        # The proposals of one queue mostly meet the same prompts.
        self._query = lru_cache(REMEMBERED_TEXTS)(partial(Query, corpus))
        self._weights = lru_cache(REMEMBERED_TEXTS)(partial(weigh, vocabulary=Vocabulary()))

    def lost(self, change: Redescription, prompts: Iterable[str]) -> Iterator[Shift]:
        """Those of the skill's own prompts that picked it, and no longer would."""
        for prompt in prompts:
            old, new = self._fits(prompt, *change)
            if old >= CLEAR_CHANGE * new:
                rival, best = self._best_other(prompt, change)
                if new < best <= old:
                    yield Shift(prompt, rival)

    def taken(self, change: Redescription, owner: Indexed, prompts: Iterable[str]) -> Iterator[Shift]:
        """Those of another skill's prompts that picked that skill, and would now pick the changed one."""
        for prompt in prompts:
            old, new, held = self._fits(prompt, *change, owner)
            # Few prompts get past the first test, so few are ranked against the whole corpus.
            beats_owner = old < held < new and new >= CLEAR_CHANGE * old
            if beats_owner and self._best_other(prompt, change)[0] == owner.name:
                yield Shift(prompt, owner.name)

    def _fits(self, prompt: str, *skills: Indexed) -> list[float]:
        return [self._query(prompt).fit_of(self._weights(skill)) for skill in skills]

    def _best_other(self, prompt: str, change: Redescription) -> tuple[str, float]:
        """A skill that has either of the changed one's names is replaced by it, and so is no rival."""
        query = self._query(prompt)
        fits = {self._corpus.keys[skill]: fit for skill, fit in query.fits().items()}
        fits = {name: fit for name, fit in fits.items() if name not in (change.old.name, change.new.name)}
        fits[""] = LEAST_FIT * query.chance
        return min(fits.items(), key=lambda it: (-it[1], it[0]))
