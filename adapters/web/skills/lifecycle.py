"""Taking a skill or its latest changes out of use, and bringing it back."""

from contextlib import suppress

from starlette.responses import Response

from skilltrail.adapters.web.context import RequestContext, Routes
from skilltrail.adapters.web.diffs import diff_view
from skilltrail.adapters.web.filters import skill_link
from skilltrail.adapters.web.skills.confirmation import ask_to_confirm, carry_out
from skilltrail.adapters.web.skills.history import difference
from skilltrail.adapters.web.skills.skill_page import active_skill, revision_of, skill_of
from skilltrail.domain.channels import Pointer, is_taken_back
from skilltrail.domain.errors import ConflictError, ErasedError, NotFoundError
from skilltrail.domain.findings import findings
from skilltrail.domain.moves import as_named


def confirm_rollback(context: RequestContext) -> Response:
    """What rolling back would change, in the skill and in its channels."""
    skill = (shown := active_skill(context)).skill
    if (number := context.number("to") or skill.previous) is None:
        raise NotFoundError(f"'{skill.name}' has no step to go back to; its timeline lists the revisions.")
    tree, contents = str(revision_of(context, skill, number).digest), context.repository.contents()
    change = None
    with suppress(ErasedError):
        tree = as_named(tree, skill.name, contents)
        sides = contents.files(skill.tree), contents.files(tree)
        change = diff_view(*sides, findings(*sides))
    target = Pointer(number, tree)
    channels = [name for name, it in skill.pointers.items() if is_taken_back(it.revision, it.tree, target)]
    return ask_to_confirm(
        context, shown, "rollback", back_to=number, number=number, channels=channels, diff_view=change
    )


def rollback(context: RequestContext) -> Response:
    """Rolls back, or proposes to."""
    number, options = context.number("to"), context.options()
    return carry_out(
        context, "rolled back", lambda it: context.repository.rollback(str(it.key), to=number, **options)
    )


def confirm_archive(context: RequestContext) -> Response:
    """What archiving does."""
    return ask_to_confirm(context, active_skill(context), "archive")


def archive(context: RequestContext) -> Response:
    """Archives, or proposes to."""
    options = context.options()
    return carry_out(context, "archived", lambda it: context.repository.archive(str(it.key), **options))


def restore(context: RequestContext) -> Response:
    """Restores, or proposes to. Its form is on the skill's own page, which shows what comes back."""
    options = context.options()
    return carry_out(context, "restored", lambda it: context.repository.restore(str(it.key), **options))


def confirm_suspend(context: RequestContext) -> Response:
    """What suspending does, and what it cannot reach."""
    if (shown := active_skill(context)).skill.suspended:
        raise ConflictError(f"'{shown.skill.name}' is suspended already; its page says by whom.")
    return ask_to_confirm(context, shown, "suspend")


def suspend(context: RequestContext) -> Response:
    """Suspends at once, even if the skill has changed since the form was shown."""
    key = skill_of(context).key
    return context.report(context.repository.suspend(str(key), reason=context.reason()), skill_link(key))


def confirm_resume(context: RequestContext) -> Response:
    """What has changed in the skill since it was suspended."""
    skill = (shown := active_skill(context)).skill
    if not (skill.suspended and shown.stop):
        raise ConflictError(f"'{skill.name}' is not suspended; there is nothing to resume.")
    change = difference(context, shown.stop.digest, skill.tree)
    return ask_to_confirm(context, shown, "resume", diff_view=change)


def resume(context: RequestContext) -> Response:
    """Resumes, or proposes to."""
    options = context.options()
    return carry_out(context, "resumed", lambda it: context.repository.resume(str(it.key), **options))


ROUTES: Routes = (
    ("GET", "/skills/{name}/rollback", confirm_rollback, "propose"),
    ("POST", "/skills/{name}/rollback", rollback, "propose"),
    ("GET", "/skills/{name}/archive", confirm_archive, "propose"),
    ("POST", "/skills/{name}/archive", archive, "propose"),
    ("POST", "/skills/{name}/restore", restore, "propose"),
    ("GET", "/skills/{name}/suspend", confirm_suspend, "decide"),
    ("POST", "/skills/{name}/suspend", suspend, "decide"),
    ("GET", "/skills/{name}/resume", confirm_resume, "propose"),
    ("POST", "/skills/{name}/resume", resume, "propose"),
)
