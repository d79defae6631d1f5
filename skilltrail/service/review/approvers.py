"""Who can approve through a server, as far as the history's tokens tell."""

from skilltrail.domain.actors import ROLES
from skilltrail.domain.clock import now
from skilltrail.projections.entries import Selection
from skilltrail.projections.views import Views


def approvers_in(views: Views) -> frozenset[str] | None:
    """The bearers of the tokens in force that may decide. None where the history does not know the team.

    That is so if it has no such token, if a provider can let in anyone new, or if an actor has had a token
    from before the history recorded them.
    """
    audit = views.audit
    if audit.last(Selection(event="person_registered")):
        return None
    made = audit.entries(Selection(event="token_created"))
    ended = {it.detail("token_id") for it in audit.entries(Selection(event="token_revoked"))}
    found = frozenset(
        it.detail("bearer")
        for it in made
        if "decide" in ROLES[it.detail("role")] and it.detail("token_id") not in ended
        if not (expiry := it.detail("expires_at")) or expiry > now()
    )
    query = "SELECT 1 FROM audit WHERE position <= ? AND authenticated LIMIT 1"
    return found if found and not views.database.value(query, (made[0].position,)) else None
