"""How often curation flags a revision when it looks after every use. Needs no data.

python -m benchmarks.curation
"""

from __future__ import annotations

from functools import lru_cache
from random import Random

from skilltrail.domain.learning.curation import Outcomes, rollback_reason

TRIALS = 4000
USES_BEFORE = (20, 50, 100, 1000)


def share_flagged(before: float, after: float, *, uses_before: int, uses_after: int, trials: int) -> float:
    """The share of simulated skills ever flagged, given each revision's true chance of success."""
    random = Random(0)
    flagged = 0
    for _ in range(trials):
        earlier = sum(random.random() < before for _ in range(uses_before))
        successes = 0
        for uses in range(1, uses_after + 1):
            successes += random.random() < after
            if _is_flagged(earlier, uses_before, successes, uses):
                flagged += 1
                break
    return flagged / trials


@lru_cache(maxsize=200_000)
def _is_flagged(earlier: int, uses_before: int, successes: int, uses: int) -> bool:
    before, after = Outcomes(earlier, uses_before - earlier), Outcomes(successes, uses - successes)
    return rollback_reason(before, after) is not None


def main() -> None:
    print(f"Flagged, of {TRIALS} skills, by uses of the revision before")
    print(" " * 26 + "".join(f"{uses:>8}" for uses in USES_BEFORE))
    falls = [(0.9, 0.6, 50), (0.9, 0.3, 20), (0.9, 0.7, 200)]
    unchanged = [(rate, rate, 500) for rate in (0.5, 0.7, 0.9, 0.98)]
    for before, after, within in falls + unchanged:
        shares = (
            share_flagged(before, after, uses_before=uses, uses_after=within, trials=TRIALS)
            for uses in USES_BEFORE
        )
        label = f"{before:.0%} to {after:.0%}, in {within} uses"
        print(f"{label:<26}" + "".join(f"{share:>8.1%}" for share in shares))


if __name__ == "__main__":
    main()
