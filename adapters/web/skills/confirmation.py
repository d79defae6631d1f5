"""The page that says what a change without text would do, and the form that then makes it."""

from collections.abc import Callable

from starlette.responses import Response

from skilltrail.adapters.web.context import RequestContext
from skilltrail.adapters.web.filters import skill_link
from skilltrail.adapters.web.skills.skill_page import ShownSkill, skill_of, skill_page
from skilltrail.adapters.web.state import Flash
from skilltrail.domain.results import Action, Outcome
from skilltrail.types import SkillView


def ask_to_confirm(
    context: RequestContext,
    shown: ShownSkill,
    action: Action,
    *,
    back_to: int | None = None,
    **values: object,
) -> Response:
    """Renders `skill_ACTION.html`, whose form is sent to the page's own address."""
    needs = (
        [] if action == "suspend" else context.repository.would_need(str(shown.skill.key), action, to=back_to)
    )
    return skill_page(context, shown, action, needs=needs, **values)


def carry_out(
    context: RequestContext, done: str, change: Callable[[SkillView], Outcome], *, then: str = ""
) -> Response:
    """Makes the change and goes to the tab `then`, unless the skill is no longer as the form showed it."""
    skill = skill_of(context)
    if context.form.get("seen") != str(skill.position):
        why = f"Not {done}: {skill.name} changed meanwhile. This is how it stands now."
        return context.go_to(skill_link(skill.key, then), Flash("warning", why))
    return context.report(change(skill), skill_link(skill.key, then))
