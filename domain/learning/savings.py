"""The calls that patterns save together, where no two matches may overlap."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from skilltrail.domain.learning.runs import Steps
from skilltrail.domain.learning.tallies import Tally, spans
from skilltrail.domain.learning.variants import Rejections


class _Match(NamedTuple):
    end: int
    start: int
    saved: int


class Gain(NamedTuple):
    saved: int
    runs: int


class _Stretch:
    """A tallied stretch, and the matches in it of the patterns taken so far."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.taken: list[_Match] = []
        self.saved = 0

    def best_cover(self, matches: list[_Match]) -> int:
        """The most that matches can save without overlapping."""
        best_up_to = [0]
        for end, start, saved in sorted(matches):
            best_up_to += best_up_to[-1:] * (end + 1 - len(best_up_to))
            best_up_to[end] = max(best_up_to[end], best_up_to[start] + saved)
        return best_up_to[-1]

    def take(self, matches: list[_Match]) -> None:
        self.taken, self.saved = matches, self.best_cover(matches)


class Savings:
    """What each pattern would add to the savings of those taken so far, which start as the approved."""

    def __init__(
        self,
        tallies: Iterable[Tally],
        patterns: Collection[Steps],
        approved: Collection[Steps],
        rejections: Rejections,
    ) -> None:
        self._matches: dict[Steps, dict[_Stretch, list[_Match]]] = {steps: {} for steps in approved}
        wanted = {*approved, *patterns}
        for stretch in (_Stretch(tally) for tally in tallies if tally.stretch_runs):
            steps, _, _, weight, calls = stretch.tally
            refused = rejections.spans_in(steps)
            for start, end in spans(len(steps)):
                pattern = steps[start:end]
                if pattern in wanted and (pattern in approved or rejections.allow(pattern, start, refused)):
                    match = _Match(end, start, sum(calls[start:end]) - weight)
                    self._matches.setdefault(pattern, {}).setdefault(stretch, []).append(match)
        for steps in set(approved):
            self.take(steps)
            del self._matches[steps]

    def ceilings(self) -> dict[Steps, int]:
        """For each pattern that may be chosen, a bound on what it can add."""
        return {
            steps: sum(match.saved for matches in places.values() for match in matches)
            for steps, places in self._matches.items()
        }

    def gain(self, steps: Steps) -> Gain:
        saved = runs = 0
        for stretch, matches in self._matches[steps].items():
            if extra := stretch.best_cover(stretch.taken + matches) - stretch.saved:
                saved += extra
                runs += stretch.tally.stretch_runs
        return Gain(saved, runs)

    def take(self, steps: Steps) -> None:
        for stretch, matches in self._matches[steps].items():
            stretch.take(stretch.taken + matches)

    def give_back(self, steps: Steps) -> None:
        for stretch, matches in self._matches[steps].items():
            stretch.take([match for match in stretch.taken if match not in matches])
