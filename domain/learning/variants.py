"""What rejecting a pattern rules out.

A trivial variant has the same tools in any order or number, or one step more, or one step fewer while
three remain. Neither the pattern nor a variant is proposed again. The calls that they match are spent:
they are no evidence for a pattern that takes only some of them. So rejecting a-b-c does not bring up
a-b, unless a-b also recurs by itself.
"""

from __future__ import annotations

from collections.abc import Collection

from skilltrail.domain.learning.runs import Steps
from skilltrail.domain.learning.tallies import MIN_STEPS, spans

Span = tuple[int, int]


class Rejections:
    """The patterns that people have rejected, which also rule out their close variants."""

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
