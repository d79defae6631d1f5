"""A reviewer's edit of a proposal."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from starlette.responses import Response

from skilltrail.adapters.web.proposals import preview_of, shown_again
from skilltrail.adapters.web.visit import FILE_FIELD, Visit, status_of, typed_files
from skilltrail.domain.errors import (
    AlreadyDecidedError,
    SkillError,
)
from skilltrail.domain.text.retyping import for_typing, retyped
from skilltrail.domain.tree import digest_of

if TYPE_CHECKING:
    from skilltrail.service.previews import Preview


class Field(NamedTuple):
    name: str
    label: str
    text: str


def editor(visit: Visit) -> Response:
    try:
        preview = preview_of(visit)
    except AlreadyDecidedError as error:
        return shown_again(visit, str(error))
    if visit.query("seen") not in ("", preview.seen):
        return shown_again(visit, "This proposal changed since you opened it; this is how it stands now.")
    if not preview.editable_files():
        return shown_again(visit, "This proposal has no text to edit.")
    return _editor(visit, preview)


def edit(visit: Visit) -> Response:
    """Whatever goes wrong, the answer holds the text that was typed."""
    preview = None
    try:
        preview = preview_of(visit)
        files = {
            path: retyped(content, typed)
            for path, content in preview.editable_files().items()
            if (typed := visit.form.get(_field_name(path))) is not None
        }
        outcome = visit.repository.amend(
            preview.proposal.id,
            files,
            expect=visit.form.get("seen", ""),
            shown=visit.form.get("version"),
            approve="approve" in visit.form,
            reason=visit.reason(),
        )
    except SkillError as error:
        if preview and preview.seen == visit.form.get("seen"):
            return _editor(visit, preview, error)
        unsent = typed_files(visit.form)
        if preview and preview.editable_files():
            return _editor(visit, preview, error, unsent)
        return visit.page("problem.html", status=status_of(error), message=str(error), unsent=unsent)
    return visit.report(outcome, "/")


def _editor(
    visit: Visit, preview: Preview, error: SkillError | None = None, outdated: list[str] | None = None
) -> Response:
    """Text that is `outdated` is shown apart: saving it again would undo the change made meanwhile."""
    typed = {} if outdated else visit.form
    fields = [
        Field(name := _field_name(path), path, typed.get(name, for_typing(content)))
        for path, content in preview.editable_files().items()
    ]
    return visit.page(
        "edit.html",
        status=status_of(error) if error else 200,
        proposal=preview.proposal,
        seen=preview.seen,
        fields=fields,
        error=error and str(error),
        unsent=outdated or [],
    )


def _field_name(path: str) -> str:
    return FILE_FIELD + digest_of(path.encode())[:16]
