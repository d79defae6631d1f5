"""When a skill's record speaks for a rollback, or for archiving it."""

from datetime import datetime, timedelta
from math import exp, lgamma
from typing import NamedTuple

from skilltrail.domain.defaults import UNUSED_DAYS

SIGNIFICANCE = 0.01
MIN_FALL_PERCENT = 15
MIN_USES = 10


class Outcomes(NamedTuple):
    """The uses of one revision whose outcome is known."""

    successes: int
    failures: int

    @property
    def uses(self) -> int:
        return self.successes + self.failures

    def __str__(self) -> str:
        return f"{self.successes} of {self.uses} uses ({self.successes / max(self.uses, 1):.0%})"


def rollback_reason(before: Outcomes, after: Outcomes) -> str | None:
    """The evidence that a revision does worse than the one before it, or None.

    The test is a repeated significance test, meant to be run after every use: Fisher's exact test,
    one-sided, at 1%, from the tenth use on, and only for a fall of 15 points or more. The strict level
    pays for the early looks, and chance soon stops making so large a fall, so false alarms over a
    revision's whole life stay under 5%. `benchmarks/curation.py` measures them: run it after any change.
    """
    if after.uses < MIN_USES or not before.uses:
        return None
    fall = before.successes * after.uses - after.successes * before.uses  # in whole numbers, so exact
    if 100 * fall < MIN_FALL_PERCENT * before.uses * after.uses:
        return None
    chance = _fisher_p(before, after)
    if chance > SIGNIFICANCE:
        return None
    shown = "p < 0.0001" if chance < 0.0001 else f"p = {chance:.4f}"
    return (
        f"This revision succeeded in {after}, against {before} for the one before "
        f"(Fisher's exact test, one-sided, {shown})."
    )


def archive_reason(
    *,
    made_by_agent: bool,
    changed_at: datetime,
    last_used: datetime | None,
    now: datetime,
    unused_days: float = UNUSED_DAYS,
) -> str | None:
    """The evidence that an agent-made skill has gone unused, or None. Any change resets the clock."""
    since = max(changed_at, last_used or changed_at)
    if not made_by_agent or (now - since) / timedelta(days=1) < unused_days:
        return None
    use = f"was last used on {last_used:%Y-%m-%d}" if last_used else "has no recorded use"
    return f"An agent made this skill, which {use} and last changed on {changed_at:%Y-%m-%d}."


def _fisher_p(before: Outcomes, after: Outcomes) -> float:
    """The chance that at least so many of all the failures would fall to `after`, were both alike."""
    term = exp(
        _log_choose(after.uses, after.failures)
        + _log_choose(before.uses, before.failures)
        - _log_choose(before.uses + after.uses, before.failures + after.failures)
    )
    total = term
    for moved in range(min(after.successes, before.failures)):
        if term <= total * 1e-12:
            break
        term *= (after.successes - moved) * (before.failures - moved)
        term /= (after.failures + moved + 1) * (before.successes + moved + 1)
        total += term
    return total


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
