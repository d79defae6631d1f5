"""Editing a proposal: a reviewer's changes to it, its author's revision, and resolving its conflicts."""

from typing import NamedTuple

from starlette.responses import Response

from skilltrail.adapters.web.conflicts import Conflicts, conflicts_of
from skilltrail.adapters.web.context import FILE_FIELD, RequestContext, Routes, status_of, typed_texts
from skilltrail.adapters.web.proposals import back_to_proposal, preview_of, report
from skilltrail.adapters.web.state import Flash
from skilltrail.domain.errors import (
    AlreadyDecidedError,
    InvalidInputError,
    NotAllowedError,
    SkillError,
    without_command,
)
from skilltrail.domain.results import TEXTLESS
from skilltrail.domain.text.document import with_lf
from skilltrail.domain.text.lines import find_changes
from skilltrail.domain.text.merge import CURRENT_MARKER
from skilltrail.domain.text.text_box import from_text_box, is_editable, to_text_box
from skilltrail.domain.tree import Files, digest_of, is_document
from skilltrail.types import Preview

# A proposal that changes more files than this opens with SKILL.md alone.
_MOST_BOXES = 6


class EditorFile(NamedTuple):
    """One file in the editor."""

    path: str
    # What the names of its fields end with.
    key: str
    is_text: bool
    # None while it has no text box.
    text: str | None
    # Its first conflict or change, counting from 1.
    line: int | None

    @property
    def is_removable(self) -> bool:
        return not is_document(self.path)


class Editable(NamedTuple):
    """What an edit starts from: all of a proposal's files or, if it is stale, those in conflict."""

    preview: Preview
    files: Files
    conflicts: Conflicts


def editor(context: RequestContext) -> Response:
    """The form for editing a proposal."""
    try:
        editable = _editable(context)
    except (AlreadyDecidedError, InvalidInputError) as error:
        return back_to_proposal(context, Flash("warning", without_command(error)))
    if context.query("seen") not in ("", editable.preview.seen):
        why = "This proposal changed since you opened it; this is how it stands now."
        return back_to_proposal(context, Flash("warning", why))
    return _editor(context, editable)


def edit(context: RequestContext) -> Response:
    """Saves an edit. Whatever goes wrong, the answer holds the text that was typed."""
    editable, form = _editable(context), context.form
    try:
        files = _edited_files(context, editable)
        is_current = _is_current(context, editable.preview)
        if is_current and not (files or "approve" in form):
            raise InvalidInputError("You have changed nothing.")
        outcome = context.repository.amend(
            editable.preview.proposal.id,
            files,
            expect=form.get("seen", ""),
            shown=form.get("version"),
            approve="approve" in form,
            reason=context.reason(),
        )
    except SkillError as error:
        return _editor(context, editable, error)
    # Where approving failed, the note says itself that the edit is saved.
    said = "" if "approve" in form else "Your edit is saved."
    return report(context, outcome, said)


def _editable(context: RequestContext) -> Editable:
    preview = preview_of(context)
    proposal, conflicts = preview.proposal, conflicts_of(context.repository, preview)
    if not (context.may_decide or context.is_author_of(proposal)):
        raise NotAllowedError(f"Only {proposal.author} or a reviewer can edit this; you can comment on it.")
    if proposal.action in TEXTLESS or (proposal.stale and not conflicts):
        raise InvalidInputError("This proposal has no text to edit.")
    files = conflicts.texts if proposal.stale else context.repository.proposed_files(proposal)
    return Editable(preview, files, conflicts)


def _is_current(context: RequestContext, preview: Preview) -> bool:
    return context.form.get("seen") == preview.seen


def _edited_files(context: RequestContext, editable: Editable) -> dict[str, bytes | None]:
    """The files that the form changes or resolves. None removes one."""
    form, edited = context.form, dict[str, bytes | None]()
    added = _added_files(context, editable.files)
    for path, file in editable.files.items():
        typed = form.get(FILE_FIELD + _key(path))
        if f"remove-{_key(path)}" in form:
            edited[path] = None
        elif typed is not None and is_editable(file.content):
            content = from_text_box(file.content, typed)
            if content != file.content and path in added:
                raise InvalidInputError(f"{path} has both typed text and an upload; send one or the other.")
            if content != file.content or path in editable.conflicts.texts:
                edited[path] = content
    for path, sides in editable.conflicts.choices.items():
        if (side := form.get(f"side-{_key(path)}")) in sides._fields:
            chosen = sides.current if side == "current" else sides.proposed
            edited[path] = chosen.content if chosen else None
    return edited | added


def _added_files(context: RequestContext, files: Files) -> dict[str, bytes]:
    """A typed file, or uploads. Those go to the path, which is a folder if it ends with a slash."""
    path, text = context.form.get("path", "").strip(), with_lf(context.form.get("text", ""))
    if context.uploads:
        if text:
            raise InvalidInputError("Give the new file's text or upload it, not both.")
        is_folder = not path or path.endswith("/") or len(context.uploads) > 1
        folder = f"{path.rstrip('/')}/" if path else ""
        return {folder + it.name if is_folder else path: it.content for it in context.uploads}
    if text and not path:
        raise InvalidInputError("The new file needs a path, like references/notes.md.")
    if path in files:
        raise InvalidInputError(f"{path} is there already; edit it, or give the new file another path.")
    return {path: text.encode()} if path else {}


def _editor(context: RequestContext, editable: Editable, error: SkillError | None = None) -> Response:
    """Text that was typed over another version is shown apart: saving it would undo the later change."""
    preview = editable.preview
    is_outdated = bool(error) and not _is_current(context, preview)
    typed = {} if is_outdated else context.form
    changed = {path for path in preview.after if preview.after[path] != preview.before.get(path)}
    opened = set(context.request.query_params.getlist("open"))
    opened |= changed if len(changed) <= _MOST_BOXES else set()
    files = []
    for path in sorted(editable.files, key=lambda path: (not is_document(path), path not in changed, path)):
        content, name = editable.files[path].content, FILE_FIELD + _key(path)
        is_wanted = is_document(path) or path in opened or name in context.form or preview.proposal.stale
        text = typed.get(name, to_text_box(content)) if is_wanted and is_editable(content) else None
        line = _first_place(preview, path, text) if text else None
        files.append(EditorFile(path, _key(path), is_editable(content), text, line))
    boxes = [file for file in files if file.text is not None]
    asked = [file for file in boxes if file.path == context.query("open")]
    rules = context.repository.review_state(preview.proposal).rules
    return context.page(
        "edit.html",
        status=status_of(error) if error else 200,
        proposal=preview.proposal,
        seen=preview.seen,
        files=files,
        focused=next(iter([*asked, *(file for file in boxes if file.line), *boxes]), None),
        choices=[(path, _key(path), sides) for path, sides in editable.conflicts.choices.items()],
        typed=typed,
        can_approve=rules.allows_approval_with_edit(context.identity),
        error=error and without_command(error),
        unsent=typed_texts(context.form) if is_outdated else [],
    )


def _first_place(preview: Preview, path: str, text: str) -> int | None:
    lines = with_lf(text).split("\n")
    if CURRENT_MARKER in lines:
        return lines.index(CURRENT_MARKER) + 1
    before = preview.before.get(path)
    if path not in preview.after:
        return None
    old = to_text_box(before.content).split("\n") if before and is_editable(before.content) else []
    return next((change.new_start + 1 for change in find_changes(old, lines)), None)


def _key(path: str) -> str:
    return digest_of(path.encode())[:16]


ROUTES: Routes = (
    ("GET", "/proposals/{id}/edit", editor, "propose"),
    ("POST", "/proposals/{id}/edit", edit, "propose"),
)
