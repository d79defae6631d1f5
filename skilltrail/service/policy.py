"""Reading and changing the policy."""

from collections.abc import Callable

from pydantic import ValidationError

from skilltrail.domain.commands import SetPolicy, invalid_input
from skilltrail.domain.policy import Policy
from skilltrail.domain.results import Action, Outcome
from skilltrail.domain.review import Review, review_state
from skilltrail.projections.views import Views
from skilltrail.service.library import Library
from skilltrail.service.review.approvers import approvers_in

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


def policy_shortfalls(library: Library) -> list[str]:
    """The rules that the team is too small to meet, in sentences. None where tokens do not tell who it is."""
    approvers = approvers_in(views := library.views)
    return list(policy_in(views).shortfalls(approvers)) if approvers else []


def would_need(library: Library, name: str, action: Action) -> list[str]:
    """What a proposal of the actor's would wait for. Nothing, if their own approval can land it at once."""
    actor, rules = library.actor, policy_in(library.views).rules_for([name], action)
    state = review_state(Review(), rules, actor, authors=[actor.name], proposed="", landing="", checks=())
    may_approve = actor.may("decide") and actor.name not in state.barred
    return [] if may_approve and not state.with_approval(actor.name).needs else state.needs
