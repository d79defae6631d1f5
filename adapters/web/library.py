"""The approved skills and the archive, as lists to search."""

from __future__ import annotations

from starlette.responses import Response

from skilltrail.adapters.web.visit import Visit
from skilltrail.domain.event_types import Status

PAGE = 50
_MOST_MATCHES = 100


def active(visit: Visit) -> Response:
    return _listing(visit, archived=False)


def archived(visit: Visit) -> Response:
    return _listing(visit, archived=True)


def _listing(visit: Visit, *, archived: bool) -> Response:
    repository, text = visit.repository, visit.query("q")
    status: Status = "archived" if archived else "active"
    part = "-".join(text.lower().split())
    if text and not archived:
        # Names are matched too: that finds half a word, and the skills of other projects and agents.
        named = repository.page(status, part, _MOST_MATCHES)
        matches = list(dict.fromkeys([*named, *visit.site.screener.likeness.search(text, _MOST_MATCHES)]))
        paging = visit.paging(PAGE, len(matches))
        skills = matches[paging.offset :][:PAGE]
    else:
        paging = visit.paging(PAGE, repository.count(status, part))
        skills = repository.page(status, part, PAGE, paging.offset)
    return visit.page(
        "library.html",
        archived=archived,
        text=text,
        skills=[(it, repository.usage_of(it.key).counts.use_count) for it in skills],
        counts={"active": repository.count("active"), "archived": repository.count("archived")},
        paging=paging,
    )
