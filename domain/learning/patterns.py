"""Chooses the patterns worth making into skills, and what that means for the queue of candidates."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from skilltrail.domain.defaults import MIN_RUNS
from skilltrail.domain.learning.runs import Steps
from skilltrail.domain.learning.tallies import MAX_STEPS, MIN_STEPS, Evidence, Tally, spans

Span = tuple[int, int]


class Rejections:
    """The patterns that people have rejected, which also rule out their trivial variants.

    A trivial variant has the same tools in any order or number, or one step more, or one step fewer while
    three remain. Neither the pattern nor a variant is proposed again. The calls that they match are spent:
    they are no evidence for a pattern that takes only some of them. So rejecting a-b-c does not bring up
    a-b, unless a-b also recurs by itself.
    """

    def __init__(self, rejected: Collection[Steps]) -> None:
        self._rejected = set(rejected)
        self._tool_sets = {frozenset(steps) for steps in rejected}
        self._shortened = {
            shorter for steps in rejected for shorter in _one_step_fewer(steps) if len(shorter) > MIN_STEPS
        }
        self._verdicts: dict[Steps, bool] = {}

    def rule_out(self, steps: Steps) -> bool:
        """Whether the steps are a rejected pattern or a trivial variant of one."""
        if steps not in self._verdicts:
            self._verdicts[steps] = (
                frozenset(steps) in self._tool_sets
                or steps in self._shortened
                or not self._rejected.isdisjoint(_one_step_fewer(steps))
            )
        return self._verdicts[steps]

    def spans_in(self, stretch: Steps) -> list[Span]:
        """The spent parts of a stretch. An exact match does not spend the other tools beside it."""
        if not self._rejected:
            return []
        found = [(start, end) for start, end in spans(len(stretch)) if self.rule_out(stretch[start:end])]
        exact = [(start, end) for start, end in found if stretch[start:end] in self._rejected]
        return [
            (start, end)
            for start, end in found
            if frozenset(stretch[start:end]) in self._tool_sets
            or not any(_overlap((start, end), other) for other in exact)
        ]

    def allow(self, pattern: Steps, start: int, spent: list[Span]) -> bool:
        """Whether a match of the pattern at `start` counts as evidence for it."""
        if not spent:
            return True
        end = start + len(pattern)
        return not self.rule_out(pattern) and all(
            start <= span[0] and span[1] <= end for span in spent if _overlap(span, (start, end))
        )


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _one_step_fewer(steps: Steps) -> list[Steps]:
    """Where the step's two neighbours are the same tool, they merge."""
    shorter = []
    for index in range(len(steps)):
        before, after = steps[:index], steps[index + 1 :]
        shorter.append(before + after[1:] if before[-1:] == after[:1] else before + after)
    return shorter


class _Match(NamedTuple):
    end: int
    start: int
    saved: int


class Gain(NamedTuple):
    """How many more calls a pattern would save, and in how many runs."""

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
        """What the pattern would add to those that are taken."""
        saved = runs = 0
        for stretch, matches in self._matches[steps].items():
            if extra := stretch.best_cover(stretch.taken + matches) - stretch.saved:
                saved += extra
                runs += stretch.tally.stretch_runs
        return Gain(saved, runs)

    def take(self, steps: Steps) -> None:
        """Counts the pattern as chosen."""
        for stretch, matches in self._matches[steps].items():
            stretch.take(stretch.taken + matches)

    def give_back(self, steps: Steps) -> None:
        """Undoes `take`."""
        for stretch, matches in self._matches[steps].items():
            stretch.take([match for match in stretch.taken if match not in matches])


MAX_PENDING = 10
MIN_SUCCESS_RATE = 0.5

# Each further step makes a pattern less likely to fit a task that has not been seen yet.
_DISCOUNT_PER_STEP = 0.75
# A pending pattern gives way only to a clearly better one, or near ties would churn the queue.
_PENDING_ADVANTAGE = 1.25
# That advantage can itself change a choice. Settling it now spares the queue a change at the next mining.
_ROUNDS_TO_SETTLE = 3


class Pattern(NamedTuple):
    """A sequence of tool calls that recurs, and the evidence for it."""

    steps: Steps
    evidence: Evidence


class QueuePlan(NamedTuple):
    """The candidates to add to the queue, and those to take out."""

    propose: list[Pattern]
    supersede: list[Steps]


def mostly_fails(evidence: Evidence) -> bool:
    """Whether most of the runs that took some steps went wrong. A skill would only repeat that faster."""
    return evidence.successes < MIN_SUCCESS_RATE * evidence.runs


def mine(
    tallies: Iterable[Tally],
    *,
    approved: Collection[Steps] = (),
    rejected: Collection[Steps] = (),
    pending: Collection[Steps] = (),
    min_runs: int = MIN_RUNS,
    usable: Callable[[str], bool] = bool,
) -> list[Pattern]:
    """Up to ten patterns that together save the most calls, the one that saves most on its own first.

    Each takes only `usable` tools, has worked in half its runs or more, and in at least `min_runs` runs saves
    calls that neither the others nor the approved patterns save. The tallies' order makes no difference.
    """
    table = {tally.steps: tally for tally in tallies}
    rejections = Rejections(rejected)
    needed = {steps: min(min_runs, MIN_RUNS) for steps in pending}
    evidence = {
        steps: tally.evidence
        for steps, tally in table.items()
        if len(steps) <= MAX_STEPS
        and tally.evidence.runs >= needed.get(steps, min_runs)
        and tally.evidence.successes
        and not mostly_fails(tally.evidence)
        and all(map(usable, steps))
    }
    savings = Savings(table.values(), evidence.keys(), approved, rejections)
    chosen = list(pending)
    for _ in range(_ROUNDS_TO_SETTLE):
        favoured, chosen = chosen, _Selection(savings, min_runs, needed, chosen).fill()
        if set(chosen) == set(favoured):
            break
        for steps in chosen:
            savings.give_back(steps)
    patterns = [Pattern(steps, evidence[steps]) for steps in chosen]
    return sorted(patterns, key=lambda pattern: (-pattern.evidence.calls_saved, pattern.steps))


def plan_queue(pending: Sequence[Steps], mined: Sequence[Pattern]) -> QueuePlan:
    """What to change in the queue, given the pending patterns (best first) and what `mine` made of them.

    A pending pattern that was not mined again stays, unless its place is needed or a mined pattern
    extends or shortens it.
    """
    best = mined[:MAX_PENDING]
    chosen = [pattern.steps for pattern in best]
    outdone = [steps for steps in pending if steps not in chosen]
    unrelated = [
        steps for steps in outdone if not any(_within(steps, new) or _within(new, steps) for new in chosen)
    ]
    staying = unrelated[: MAX_PENDING - len(chosen)]
    return QueuePlan(
        propose=[pattern for pattern in best if pattern.steps not in pending],
        supersede=[steps for steps in outdone if steps not in staying],
    )


def _within(part: Steps, whole: Steps) -> bool:
    return any(whole[start : start + len(part)] == part for start in range(len(whole) - len(part) + 1))


class _Selection:
    """Greedy choice by extra savings. A gain seldom grows, so only the most promising are measured again."""

    def __init__(
        self, savings: Savings, min_runs: int, exceptions: dict[Steps, int], favoured: Collection[Steps]
    ) -> None:
        self._savings = savings
        self._min_runs = min_runs
        self._exceptions_to_min_runs = exceptions
        self._favoured = set(favoured)
        self._ceilings = savings.ceilings()

    def fill(self) -> list[Steps]:
        chosen: list[Steps] = []
        while len(chosen) < MAX_PENDING and (best := self._most_promising()):
            best = self._fullest_form(best)
            del self._ceilings[best]
            self._savings.take(best)
            chosen = [steps for steps in chosen if not _within(steps, best) or self._keep_if_needed(steps)]
            chosen.append(best)
        return chosen

    def _most_promising(self) -> Steps | None:
        best, best_priority = None, 0.0
        for steps in sorted(self._ceilings, key=lambda steps: (-self._priority(steps), steps)):
            if self._priority(steps) <= best_priority:
                break
            self._measure(steps)
            if self._priority(steps) > best_priority:
                best, best_priority = steps, self._priority(steps)
        return best

    def _fullest_form(self, part: Steps) -> Steps:
        """A part that hardly occurs outside a longer pattern gives way to it, whatever the discount."""
        runs = self._measure(part).runs
        forms = [
            steps
            for steps in self._ceilings
            if self._worth(steps) >= self._worth(part)
            and _within(part, steps)
            and runs - self._measure(steps).runs < self._runs_needed(part)
        ]
        return min(forms, key=lambda steps: (-self._worth(steps), len(steps), steps))

    def _keep_if_needed(self, steps: Steps) -> bool:
        self._savings.give_back(steps)
        needed = self._savings.gain(steps).runs >= self._runs_needed(steps)
        if needed:
            self._savings.take(steps)
        return needed

    def _measure(self, steps: Steps) -> Gain:
        gain = self._savings.gain(steps)
        self._ceilings[steps] = gain.saved if gain.runs >= self._runs_needed(steps) else 0
        return gain

    def _runs_needed(self, steps: Steps) -> int:
        return max(self._exceptions_to_min_runs.get(steps, self._min_runs), 1)

    def _worth(self, steps: Steps) -> float:
        return self._ceilings[steps] * (_PENDING_ADVANTAGE if steps in self._favoured else 1)

    def _priority(self, steps: Steps) -> float:
        return self._worth(steps) * _DISCOUNT_PER_STEP ** len(steps)
