"""Which revision of a skill each channel serves, promoting one, and taking a promotion back."""

from starlette.responses import Response

from skilltrail.adapters.web.context import RequestContext, Routes
from skilltrail.adapters.web.skills.confirmation import ask_to_confirm, carry_out
from skilltrail.adapters.web.skills.history import difference
from skilltrail.adapters.web.skills.skill_page import (
    active_skill,
    revision_of,
    revisions_of,
    shown_skill,
    skill_page,
)
from skilltrail.adapters.web.skills.uses import uses_chart
from skilltrail.domain.channels import check_channel
from skilltrail.domain.errors import InvalidInputError, NotFoundError


def channels(context: RequestContext) -> Response:
    """The skill's channels, and the form that starts a promotion."""
    shown = shown_skill(context)
    # Only a revision that landed under the skill's present name can be promoted.
    choices = [
        it for it in revisions_of(context, shown.skill) if not it.commit and it.name == shown.skill.name
    ]
    return skill_page(context, shown, "channels", choices=choices)


def confirm_promote(context: RequestContext) -> Response:
    """What a channel's agents would get in place of what they have, and how each has done so far."""
    skill, channel = (shown := active_skill(context)).skill, context.query("channel")
    check_channel(channel)
    entry = revision_of(context, skill, context.number("to") or skill.revision)
    pointer = skill.pointers.get(channel)
    if entry.commit:
        raise InvalidInputError(
            f"Revision {entry.revision} is a commit from git, which nobody approved here."
        )
    compared = {entry.revision, pointer.revision} if pointer else {entry.revision}
    return ask_to_confirm(
        context,
        shown,
        "promote",
        channel=channel,
        number=entry.revision,
        pointer=pointer,
        chart=uses_chart(context.repository.usage_of(skill.key), skill, only=compared),
        diff_view=difference(context, pointer.tree if pointer else None, entry.digest, with_findings=True),
    )


def promote(context: RequestContext) -> Response:
    """Promotes, or proposes to."""
    number, channel, options = context.number("to"), context.query("channel"), context.options()
    return carry_out(
        context,
        "promoted",
        lambda it: context.repository.promote(f"{it.key}@{number or it.revision}", channel, **options),
        then="channels",
    )


def confirm_demote(context: RequestContext) -> Response:
    """What a channel would serve without its last promotion."""
    skill, channel = (shown := active_skill(context)).skill, context.query("channel")
    if not (pointer := skill.pointers.get(channel)):
        raise NotFoundError(
            f"'{skill.name}' is not in a channel {channel[:80]!r}; its Channels tab lists them."
        )
    number = pointer.earlier[-1] if pointer.earlier else None
    tree = revision_of(context, skill, number).digest if number else None
    change = difference(context, pointer.tree, tree)
    return ask_to_confirm(
        context, shown, "demote", channel=channel, number=number, pointer=pointer, diff_view=change
    )


def demote(context: RequestContext) -> Response:
    """Takes a channel's last promotion back, or proposes to."""
    channel, options = context.query("channel"), context.options()
    return carry_out(
        context,
        "taken back",
        lambda it: context.repository.rollback(str(it.key), channel=channel, **options),
        then="channels",
    )


ROUTES: Routes = (
    ("GET", "/skills/{name}/channels", channels, "read"),
    ("GET", "/skills/{name}/promote", confirm_promote, "propose"),
    ("POST", "/skills/{name}/promote", promote, "propose"),
    ("GET", "/skills/{name}/demote", confirm_demote, "propose"),
    ("POST", "/skills/{name}/demote", demote, "propose"),
)
