"""The library as a whole: its skills, searching them, and the policy in force."""

from starlette.responses import Response

from skilltrail.adapters.web.context import RequestContext, Routes
from skilltrail.domain.event_types import Status

PAGE = 50


def active(context: RequestContext) -> Response:
    """The approved skills or, with a text to search for, all that match."""
    return _listing(context, "active")


def archived(context: RequestContext) -> Response:
    """The archived skills."""
    return _listing(context, "archived")


def policy(context: RequestContext) -> Response:
    """The rules that a change must pass."""
    changes = list(context.repository.history(event="policy_set", last=1))
    rules, shortfalls = context.repository.policy(), context.repository.policy_shortfalls()
    return context.page("library_policy.html", policy=rules, shortfalls=shortfalls, changes=changes)


def _listing(context: RequestContext, status: Status) -> Response:
    repository, text, found = context.repository, context.query("q"), None
    if text:
        found = context.state.search.search(
            text, archived=status == "archived", limit=PAGE, page=context.number("page") or 1
        )
        paging = context.paging(PAGE, found.total)
        rows = [(hit.skill, hit.excerpt) for hit in found.hits]
    else:
        paging = context.paging(PAGE, repository.count(status))
        rows = [(skill, None) for skill in repository.page(status, "", PAGE, paging.offset)]
    rows = [
        (it._replace(description=""), None) if repository.is_withheld(it.key) else (it, part)
        for it, part in rows
    ]
    return context.page(
        "library.html",
        archived=status == "archived",
        text=text,
        found=found,
        rows=[(skill, excerpt, repository.usage_of(skill.key).counts.use_count) for skill, excerpt in rows],
        counts={"active": repository.count("active"), "archived": repository.count("archived")},
        paging=paging,
    )


ROUTES: Routes = (
    ("GET", "/skills", active, "read"),
    ("GET", "/archive", archived, "read"),
    ("GET", "/policy", policy, "read"),
)
