"""Writing a new skill, and editing, adding and removing an approved one's files."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, cast

from starlette.responses import Response

from skilltrail.adapters.web.context import FILE_FIELD, RequestContext, Routes, status_of, typed_texts
from skilltrail.adapters.web.filters import skill_link
from skilltrail.adapters.web.skills.skill_page import active_skill, revision_of
from skilltrail.domain.errors import (
    ConflictError,
    CredentialError,
    ErasedError,
    InvalidInputError,
    SkillError,
    without_command,
)
from skilltrail.domain.paths import SUPPORT_FOLDERS
from skilltrail.domain.results import TEXTLESS, Action, Outcome
from skilltrail.domain.text.document import decode, with_lf
from skilltrail.domain.text.text_box import from_text_box, is_editable, to_text_box
from skilltrail.domain.tree import DOCUMENT, Tree, document_path, existing_path, is_document
from skilltrail.types import Options, PendingProposal, SkillView

_TEXT = f"{FILE_FIELD}text"
_ShowForm = Callable[[RequestContext, SkillError | None], Response]


class FormBase(NamedTuple):
    """The revision that a form was made from. What has landed since is merged with the change."""

    skill: SkillView
    revision: int
    tree: Tree


class FileOptions(Options, total=False):
    """A change to a file starts from a `base`, or from the proposal that it `revises`."""

    base: int


def new_form(context: RequestContext, error: SkillError | None = None) -> Response:
    """The form for a new skill."""
    # It has no name yet, so only the rules for every skill are known. The gate applies any others.
    return _form(context, "skill_new.html", error, needs=context.repository.would_need("", "create"))


def create(context: RequestContext) -> Response:
    """Proposes a new skill."""
    form = context.form

    def change() -> Outcome:
        return context.repository.create(
            form.get("name", "").strip(),
            with_lf(form.get(_TEXT, "")),
            description=form.get("description", "").strip() or None,
            agent_created=False,
            **context.options(),
        )

    return _save(context, new_form, change)


def edit_form(context: RequestContext, error: SkillError | None = None) -> Response:
    """The form that changes one file. A binary one can only be replaced."""
    base = _base(context)
    path, content = _file(context, base)
    text = to_text_box(content) if is_editable(content) else None
    return _file_form(context, base, "edit", path, error, text=text)


def edit(context: RequestContext) -> Response:
    """Proposes what was typed or uploaded in a file's place."""

    def change() -> Outcome:
        base = _base(context)
        path, old = _file(context, base)
        typed = from_text_box(old, context.form[_TEXT]) if _TEXT in context.form else old
        new = _typed_or_uploaded(context, None if typed == old else typed)
        if new is None or new == old:
            raise InvalidInputError(f"{path} is just as it was, so there is nothing to propose.")
        name, options = str(base.skill.key), _options(context, base, path)
        if is_document(path) and not context.uploads:
            return context.repository.edit(name, decode(new), **options)
        return context.repository.write_file(name, path, new, **options)

    return _save(context, edit_form, change)


def add_form(context: RequestContext, error: SkillError | None = None) -> Response:
    """The form for a new file."""
    return _file_form(context, _base(context), "write_file", "", error, folders=SUPPORT_FOLDERS)


def add(context: RequestContext) -> Response:
    """Proposes a file that was typed or uploaded."""
    form = context.form

    def change() -> Outcome:
        base = _base(context)
        content = _typed_or_uploaded(context, with_lf(form.get(_TEXT, "")).encode() or None)
        name = form.get("name", "").strip() or next((upload.name for upload in context.uploads), "")
        if content is None or not name:
            raise InvalidInputError("A new file needs a name and a text, or else a file to upload.")
        if (path := f"{form.get('folder')}/{name}") in base.tree:
            raise ConflictError(f"{path} is there already; edit it, or choose another name.")
        key, options = str(base.skill.key), _options(context, base, path)
        return context.repository.write_file(key, path, content, executable="executable" in form, **options)

    return _save(context, add_form, change)


def remove_form(context: RequestContext, error: SkillError | None = None) -> Response:
    """The form that removes a file, which warns if SKILL.md names it."""
    base = _base(context)
    path, content = _file(context, base)
    if is_document(path):
        raise InvalidInputError(f"A skill cannot be without its {path}; archive the skill instead.")
    document = context.repository.contents().read(base.tree[document_path(base.tree)].digest)
    is_named = path in decode(document, "replace")
    return _file_form(context, base, "remove_file", path, error, length=len(content), is_named=is_named)


def remove(context: RequestContext) -> Response:
    """Proposes to remove a file."""

    def change() -> Outcome:
        base = _base(context)
        path, _ = _file(context, base)
        options = _options(context, base, path)
        return context.repository.remove_file(str(base.skill.key), path, **options)

    return _save(context, remove_form, change)


def _save(context: RequestContext, show_form: _ShowForm, change: Callable[[], Outcome]) -> Response:
    """Whatever goes wrong, the answer holds the text that was typed."""
    try:
        outcome = change()
        if outcome.status == "unchanged":
            raise InvalidInputError(f"That changes nothing in {outcome.name}.")
    except SkillError as error:
        with suppress(SkillError):
            return show_form(context, error)
        return context.page(
            "problem.html", status_of(error), message=without_command(error), unsent=typed_texts(context.form)
        )
    return context.report(outcome, skill_link(outcome.key))


def _form(context: RequestContext, template: str, error: SkillError | None, **values: object) -> Response:
    return context.page(
        template,
        status_of(error) if error else 200,
        error=error and without_command(error),
        may_allow_secrets=isinstance(error, CredentialError) and context.may_decide,
        **values,
    )


def _file_form(
    context: RequestContext,
    base: FormBase,
    action: Action,
    path: str,
    error: SkillError | None,
    **values: object,
) -> Response:
    own = _own_proposals(context, base.skill)
    fitting = [it for it in own if _has_as_shown(context, it, base, path)]
    return _form(
        context,
        f"skill_{action}.html",
        error,
        skill=base.skill,
        base=base.revision,
        path=path,
        fitting=fitting,
        others=[it for it in own if it not in fitting],
        needs=context.repository.would_need(base.skill.name, action),
        **values,
    )


def _base(context: RequestContext) -> FormBase:
    skill = active_skill(context).skill
    if (number := context.number("start")) is None and context.form:
        raise InvalidInputError("A change names the revision that it started from; open the form again.")
    number = number or skill.revision
    return FormBase(
        skill, number, context.repository.contents().tree(revision_of(context, skill, number).digest)
    )


def _file(context: RequestContext, base: FormBase) -> tuple[str, bytes]:
    path = existing_path(base.tree, context.request.query_params.get("path") or DOCUMENT, "This skill")
    return path, context.repository.contents().read(base.tree[path].digest)


def _typed_or_uploaded(context: RequestContext, typed: bytes | None) -> bytes | None:
    if context.uploads and typed is not None:
        raise InvalidInputError("There is both typed text and a file to upload; send one or the other.")
    return context.uploads[0].content if context.uploads else typed


def _own_proposals(context: RequestContext, skill: SkillView) -> list[PendingProposal]:
    """Those that this person could add a file's change to."""
    waiting = context.repository.pending(str(skill.key))
    return [it for it in waiting if it.actor == context.identity.name and it.action not in TEXTLESS]


def _has_as_shown(context: RequestContext, proposal: PendingProposal, base: FormBase, path: str) -> bool:
    """Otherwise the form's version of the file would replace one that is not on the screen."""
    with suppress(ErasedError):
        return context.repository.contents().tree(proposal.tree).get(path) == base.tree.get(path)
    return False


def _options(context: RequestContext, base: FormBase, path: str) -> FileOptions:
    options = cast("FileOptions", context.options())
    if not (chosen := context.form.get("revises")):
        return options | {"base": base.revision}
    proposal = next((it for it in _own_proposals(context, base.skill) if it.id == chosen), None)
    if proposal is None:
        raise ConflictError(f"{chosen[:80]} is not a pending proposal of yours; save this as a new one.")
    if not _has_as_shown(context, proposal, base, path):
        raise ConflictError(f"{chosen} has another version of {path}; edit it there, or make a new proposal.")
    # The rest of the proposal is not on the screen, so this cannot approve it.
    return options | {"revises": chosen, "approve": False}


ROUTES: Routes = (
    ("GET", "/new", new_form, "propose"),
    ("POST", "/new", create, "propose"),
    ("GET", "/skills/{name}/edit", edit_form, "propose"),
    ("POST", "/skills/{name}/edit", edit, "propose"),
    ("GET", "/skills/{name}/add", add_form, "propose"),
    ("POST", "/skills/{name}/add", add, "propose"),
    ("GET", "/skills/{name}/remove", remove_form, "propose"),
    ("POST", "/skills/{name}/remove", remove, "propose"),
)
