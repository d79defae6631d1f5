"""Reading and changing the policy."""

from collections.abc import Callable

from pydantic import ValidationError

from skilltrail.domain.commands import SetPolicy, invalid_input
from skilltrail.domain.policy import Policy
from skilltrail.domain.results import Outcome
from skilltrail.projections.views import Views
from skilltrail.service.library import Library

_NO_POLICY = Policy()


def policy_in(views: Views) -> Policy:
    """The policy in force."""
    digest = views.settings.get("policy_set")
    return Policy.model_validate_json(views.contents().read(digest)) if digest else _NO_POLICY


def change_policy(
    library: Library, change: Callable[[Policy], Policy], *, reason: str | None = None
) -> Outcome:
    """Sets what `change` makes of the policy. It fails rather than undo what another set meanwhile."""
    views = library.views
    with views.database.read():
        digest, policy = views.settings.get("policy_set"), policy_in(views)
    try:
        changed = change(policy)
    except ValidationError as error:
        raise invalid_input(error) from None
    return library.run(SetPolicy(policy=changed, replaces=digest or "", reason=reason))
