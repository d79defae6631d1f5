"""Whether the history verifies, said with no more certainty than the last check allows."""

from typing import Literal, NamedTuple

from starlette.responses import Response

from skilltrail.adapters.web.audit.lists import Filters
from skilltrail.adapters.web.context import RequestContext, Routes
from skilltrail.adapters.web.state import VERIFIED_FOR_SECONDS, JobResult
from skilltrail.types import Verification

# A history that verifies within this time is verified whenever the page is opened, and the page waits.
_QUICK_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 2
# A longer one rests this many times as long as its last check took.
_REST = 20


class Banner(NamedTuple):
    """What the page says of the history."""

    # "earlier": it verified, but time has passed or events have come since.
    state: Literal["unknown", "failed", "repaired", "earlier", "verified"]
    last: JobResult[Verification] | None
    is_running: bool
    unchecked_events: int


def banner(context: RequestContext, *, saw_damage: bool) -> Banner:
    """Starts a check if one is due. `saw_damage` says that the page itself met an altered text."""
    job = context.state.verification
    known_to_fail = bool(job.last and not (job.last.result and job.last.result.ok))
    is_quick = job.seconds < _QUICK_SECONDS
    # Each check makes the open pages ask again, so their asking must not start the next.
    if not context.is_background or (not known_to_fail and (saw_damage or _unchecked(context))):
        is_urgent = is_quick or (saw_damage and not known_to_fail)
        job.start(unless_within=0 if is_urgent else max(VERIFIED_FOR_SECONDS, _REST * job.seconds))
        if is_urgent:
            job.wait(_LONGEST_WAIT_SECONDS if job.last or saw_damage else _QUICK_SECONDS)
    is_running, last, unchecked = job.running, job.last, _unchecked(context)
    if saw_damage or (last and not (last.result and last.result.ok)):
        return Banner("failed", last, is_running, unchecked)
    if not (last and last.result):
        return Banner("unknown", last, is_running, unchecked)
    if last.result.repaired_at:
        return Banner("repaired", last, is_running, unchecked)
    is_current = not (is_running or unchecked) and job.age < VERIFIED_FOR_SECONDS
    return Banner("verified" if is_current else "earlier", last, is_running, unchecked)


def _unchecked(context: RequestContext) -> int:
    last = context.state.verification.last
    return max(0, context.repository.trail.position() - last.result.events) if last and last.result else 0


def verify(context: RequestContext) -> Response:
    """Starts verifying the history again."""
    context.state.verification.start()
    return context.go_to(Filters(context).link("/audit"))


ROUTES: Routes = (("POST", "/audit/verify", verify, "decide"),)
