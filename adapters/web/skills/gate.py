"""What the gate will ask of this person's change, so that a page promises only what will happen."""

from skilltrail.adapters.web.context import RequestContext
from skilltrail.domain.results import Action
from skilltrail.domain.review import Review, review_state
from skilltrail.types import Options


def still_needs(context: RequestContext, name: str, action: Action) -> list[str]:
    """What a proposal would wait for. Nothing, if this person's own approval can land it at once."""
    actor, rules = context.identity, context.repository.policy().rules_for([name], action)
    state = review_state(Review(), rules, actor, authors=[actor.name], proposed="", landing="", checks=())
    may_approve = actor.may("decide") and actor.name not in state.barred
    return [] if may_approve and not state.with_approval(actor.name).needs else state.needs


def options_of(context: RequestContext) -> Options:
    """A form's change is a proposal, which its author also approves if the form says so."""
    return Options(
        propose=True,
        approve="approve" in context.form,
        reason=context.reason(),
        allow_secrets="allow_secrets" in context.form,
    )
