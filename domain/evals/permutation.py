"""An exact permutation test within each case.

If a change does nothing, a case's runs could as well have fallen to either side. The test goes through
every such way of dealing them out, so it assumes nothing about how hard the cases are or how scores spread.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import comb
from typing import NamedTuple

# Scores are counted in twentieths, which keeps the distribution small enough to work out exactly.
_STEPS = 20

# The chance of each total.
_Distribution = Mapping[int, float]


class PValues(NamedTuple):
    """The chance that luck alone gives the proposed side a total this high, and one this low."""

    higher: float
    lower: float


def p_values(cases: Iterable[tuple[Sequence[float], Sequence[float]]]) -> PValues:
    """Tests each case's baseline scores against its proposed scores, all from 0 to 1.

    A tie counts half (the mid-p value). Passes and fails tie so often that the test would otherwise be
    much stricter than its bound says.
    """
    observed, totals = 0, {0: 1.0}
    for baseline, proposed in cases:
        steps = [round(score * _STEPS) for score in (*proposed, *baseline)]
        observed += sum(steps[: len(proposed)])
        totals = _convolve(totals, _totals_of_draws(tuple(sorted(steps)), len(proposed)))
    tied = totals.get(observed, 0.0) / 2
    return PValues(
        higher=tied + sum(chance for total, chance in totals.items() if total > observed),
        lower=tied + sum(chance for total, chance in totals.items() if total < observed),
    )


@lru_cache(maxsize=4_096)
def _totals_of_draws(values: tuple[int, ...], size: int) -> _Distribution:
    """What `size` of the values add up to, when they are drawn at random."""
    ways = [Counter({0: 1}), *(Counter[int]() for _ in range(size))]
    for value in values:
        for drawn in range(size, 0, -1):
            ways[drawn].update({total + value: count for total, count in ways[drawn - 1].items()})
    return {total: count / comb(len(values), size) for total, count in ways[size].items()}


def _convolve(first: _Distribution, second: _Distribution) -> dict[int, float]:
    totals = defaultdict[int, float](float)
    for one, chance in first.items():
        for other, other_chance in second.items():
            totals[one + other] += chance * other_chance
    return totals
