"""Reading and changing the policy."""

from collections.abc import Callable

from pydantic import ValidationError

from skilltrail.domain.commands import SetPolicy, invalid_input
from skilltrail.domain.policy import Policy
from skilltrail.domain.results import Action, Outcome
from skilltrail.domain.review import Review, review_state
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.rolled_back import is_unapproved_target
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


def would_need(library: Library, name: str, action: Action, to: int | None = None) -> list[str]:
    """What a proposal of the actor's would wait for. Nothing, if their own approval can land it at once."""
    actor, views, key = library.actor, library.views, SkillKey.parse(name)
    to_unapproved, checks = False, []
    if to is not None:
        key = library.find(name).key
        to_unapproved = is_unapproved_target(views.audit, key, to)
        checks = views.audit.checks(key, str(library.trail.revision_entry(key, to).digest))
    rules = policy_in(views).rules_for([key.name], action, to_unapproved=to_unapproved)
    state = review_state(Review(), rules, actor, authors=[actor.name], proposed="", landing="", checks=checks)
    may_approve = actor.may("decide") and actor.name not in state.barred
    return [] if may_approve and not state.with_approval(actor.name).needs else state.needs
