"""How often the verdict is wrong or misses a change, in a seeded simulation, beside "the mean went up".

python -m benchmarks.verdicts [TRIALS]
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable
from itertools import product
from random import Random
from typing import NamedTuple

from skilltrail.domain.evals.verdict import CaseScores, decide

# Draws one run's score, given the skill's rate of success and the case's number.
Scoring = Callable[[Random, float, int], float]

SCORINGS: dict[str, Scoring] = {
    "pass or fail": lambda random, rate, _: random.random() < rate,
    "easy and hard cases": lambda random, rate, case: random.random() < rate + (0.18 if case % 2 else -0.18),
    "four assertions": lambda random, rate, _: sum(random.random() < rate for _ in range(4)) / 4,
    "any from 0 to 1": lambda random, rate, _: random.betavariate(4 * rate, 4 * (1 - rate)),
}
CHANGES = ((0.8, 0.8), (0.5, 0.5), (0.8, 0.5), (0.5, 0.8))


class Rates(NamedTuple):
    better: float
    worse: float
    rounds: float
    mean_rose: float
    mean_fell: float


def simulate(
    cases: int, before: float, after: float, trials: int, scoring: str = "pass or fail", most_rounds: int = 5
) -> Rates:
    """The other rule is given every run, though the verdict may stop early."""
    random, score, counts = Random(f"{cases} {before} {after}"), SCORINGS[scoring], Counter[str]()
    for _ in range(trials):
        runs = [
            [[score(random, rate, case) for _ in range(most_rounds)] for rate in (before, after)]
            for case in range(cases)
        ]
        for rounds in range(1, most_rounds + 1):
            ruling = decide(
                [CaseScores(old[:rounds], new[:rounds]) for old, new in runs], rounds, most_rounds
            )
            if ruling.is_final:
                break
        gain = sum(sum(new) - sum(old) for old, new in runs)
        counts.update({ruling.verdict: 1, "rounds": rounds, "mean_rose": gain > 0, "mean_fell": gain < 0})
    return Rates(*(counts[field] / trials for field in Rates._fields))


def main(trials: int) -> None:
    print(f"{trials:,} trials a row, at most five runs a side")
    print(f"{'scores':21}cases  change      better   worse  rounds  mean rose  mean fell")
    for scoring in SCORINGS:
        for cases in (4, 10, 20) if scoring == "pass or fail" else (10,):
            for before, after in CHANGES:
                rates = simulate(cases, before, after, trials, scoring)
                print(
                    f"{scoring:21}{cases:5}  {before:.0%} to {after:.0%}{rates.better:8.1%}{rates.worse:8.1%}"
                    f"{rates.rounds:8.1f}{rates.mean_rose:11.1%}{rates.mean_fell:11.1%}"
                )
    print("\nAn unchanged skill with other limits, on scores from 0 to 1\ncases  --runs   better   worse")
    for cases, most_rounds in product((4, 10), (1, 2, 3)):
        rates = simulate(cases, 0.5, 0.5, trials, "any from 0 to 1", most_rounds)
        print(f"{cases:5}{most_rounds:8}{rates.better:9.1%}{rates.worse:8.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5_000)
