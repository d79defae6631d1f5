"""How often each of a skill's revisions was used, and how that came out."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from starlette.responses import Response

from skilltrail.adapters.web.context import RequestContext, Routes
from skilltrail.adapters.web.skills.skill_page import shown_skill, skill_page
from skilltrail.types import Counts, SkillStatistics, SkillView


class UsesRow(NamedTuple):
    """The uses of one revision, or of several together. None stands for a source skill's unreviewed text."""

    revisions: Sequence[int | None]
    counts: Counts

    @property
    def length(self) -> int:
        """Outcomes can be recorded without a use."""
        return max(self.counts.use_count, self.counts.succeeded + self.counts.failed)

    @property
    def success(self) -> str:
        """The share of outcomes that succeeded. It reads 100% or 0% only if it is just that."""
        succeeded, failed = self.counts.succeeded, self.counts.failed
        if not succeeded + failed:
            return "\N{EN DASH}"
        percent = 100 * succeeded / (succeeded + failed)
        if not (succeeded and failed) or 1 <= percent <= 99:
            return f"{percent:.0f}%"
        return ">99.9%" if percent > 99.9 else "<0.1%" if percent < 0.1 else f"{percent:.1f}%"


class UsesChart(NamedTuple):
    """Rows, newest first."""

    rows: list[UsesRow]

    @property
    def total(self) -> UsesRow:
        return _together(self.rows)

    @property
    def longest(self) -> int:
        return max([1, *(row.length for row in self.rows)])


def uses(context: RequestContext) -> Response:
    """Every revision that was used or is served, side by side."""
    shown = shown_skill(context)
    chart = uses_chart(context.repository.usage_of(shown.skill.key), shown.skill)
    return skill_page(context, shown, "uses", chart=chart)


def uses_chart(
    usage: SkillStatistics, skill: SkillView, *, most: int | None = None, only: Collection[int | None] = ()
) -> UsesChart:
    """A row for each revision that was used or is served, or `only` some. Past `most`, they share one."""
    served = {skill.revision, *(pointer.revision for pointer in skill.pointers.values())}
    newest_first = sorted(usage.revisions.items(), key=lambda item: -(item[0] or 0))
    each = (UsesRow([number], counts) for number, counts in newest_first)
    rows = [row for row in each if row.revisions[0] in (only or served) or (row.length and not only)]
    if most and len(rows) > most + 1:
        rows[most:] = [_together(rows[most:])]
    return UsesChart(rows)


def _together(rows: Sequence[UsesRow]) -> UsesRow:
    counts = Counts(
        sum(row.counts.use_count for row in rows),
        sum(row.counts.succeeded for row in rows),
        sum(row.counts.failed for row in rows),
        mean_duration_ms=None,
        last_used=max((row.counts.last_used or "" for row in rows), default="") or None,
    )
    return UsesRow([number for row in rows for number in row.revisions], counts)


ROUTES: Routes = (("GET", "/skills/{name}/uses", uses, "read"),)
