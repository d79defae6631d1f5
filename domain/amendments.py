"""New content for a proposal: some files replaced, or another change on top of it."""

from collections.abc import Callable, Collection

from skilltrail.domain.commands import Amend, ChangeCommand, Create, Edit, FileCommand, Patch
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ConflictError, InvalidInputError, NotFoundError, StaleError
from skilltrail.domain.events import Change
from skilltrail.domain.gate import check_expected, stale
from skilltrail.domain.landing import landing, limits_for, merged_tree
from skilltrail.domain.paths import check_new_path
from skilltrail.domain.results import TEXTLESS
from skilltrail.domain.review import MENDING_STALE
from skilltrail.domain.skill import Proposal, Skill
from skilltrail.domain.text.merge import marker_left
from skilltrail.domain.tree import File, changed_paths, document_path, find_document, path_in
from skilltrail.domain.validation import check_frontmatter_kept, check_tree


def amended_change(skill: Skill, proposal: Proposal, command: Amend, contents: Contents) -> Change:
    """The proposal with the command's files, against the skill as it stands now.

    This is also how a stale proposal's conflicts are resolved: by giving each conflicted file.
    """
    change = proposal.change
    if change.action in TEXTLESS:
        raise InvalidInputError(f"A proposal to {change.action} has no text to edit; approve or reject it.")
    try:
        start, conflicts = contents.tree(landing(skill, change, contents)), dict[str, str]()
    except StaleError as error:
        if skill.live_tree is None or change.base is None:
            raise stale(skill, proposal, error) from None
        start, conflicts = merged_tree(skill, change, contents)
    shown = contents.add_tree(start)
    check_expected(proposal.id, command.expect, shown)
    if unresolved := conflicts.keys() - command.files.keys():
        raise ConflictError(f"{min(unresolved)} still has conflicts; resolve them, then save.")
    files = {}
    for path, content in command.files.items():
        if content is None:
            continue
        if path not in start:
            check_new_path(path)
        old = contents.files(shown, [path]).get(path, File(b""))
        if marker := marker_left(old.content, content):
            raise ConflictError(
                f"{path} still has conflicts; keep what is right, and delete each line {marker}."
            )
        files[path] = old._replace(content=content)
    kept = {path: entry for path, entry in start.items() if command.files.get(path, b"") is not None}
    tree = contents.add_files(files, onto=kept)
    limits = limits_for(change.action)
    check_tree(skill.name, start, contents.tree(tree), contents, limits, allow_secrets=command.allow_secrets)
    if edited := find_document(files):
        sides = [change.tree, *filter(None, [skill.live_tree])]
        check_frontmatter_kept(skill.name, files[edited].content, *map(contents.document, sides))
    if tree == change.tree and change.base == skill.live_tree:
        return change
    return _with_content(change, skill.live_tree, tree)


def revised_change(
    skill: Skill,
    proposal: Proposal,
    command: ChangeCommand,
    draft: Callable[[Skill], Change],
    contents: Contents,
) -> Change:
    """The proposal with a further change by its author. `draft` makes that change to a skill.

    Its base stays, so that a whole file which the author sends undoes nothing that has landed since. Only
    a file that is in conflict, and was written anew from the latest revision, moves the proposal on to that.
    """
    change = proposal.change
    if change.action in TEXTLESS or not isinstance(command, Create | Patch | FileCommand):
        return draft(skill)
    if isinstance(command, Create):
        files = dict(contents.tree(change.tree))
        del files[document_path(files)]
        return _with_content(change, None, contents.add_tree({**files, **contents.tree(draft(skill).tree)}))
    conflicts = _conflicts(skill, change, contents)
    if (path := rewritten_path(command, conflicts)) and command.base == skill.revision:
        return _resolved(skill, proposal, path, draft(skill), contents)
    holding = skill.model_copy(update={"status": "active", "revision": 0, "tree": change.tree})
    # Nor does it undo what a reviewer has edited since the author wrote.
    written = proposal.written if isinstance(command, FileCommand) else None
    try:
        step = draft(holding.model_copy(update={"tree": written or change.tree}))
    except (InvalidInputError, NotFoundError) as error:
        if not (conflicts and isinstance(command, Patch)):
            raise
        raise StaleError(
            f"{proposal.id} is stale, and a patch goes into its own text. {MENDING_STALE}\n{error}"
        ) from None
    try:
        tree = landing(holding, step, contents)
    except StaleError as error:
        raise StaleError(
            f"That does not fit into {proposal.id}: {error}. Read it again, and patch it."
        ) from None
    is_mixed = change.base and change.action not in ("import", step.action)
    action = {"action": "edit" if is_mixed else change.action, "replacements": step.replacements}
    return (
        change if tree == change.tree else _with_content(change, change.base, tree).model_copy(update=action)
    )


def rewritten_path(command: ChangeCommand, paths: Collection[str]) -> str | None:
    """The one of these files that a command replaces whole, or removes."""
    if isinstance(command, Edit):
        return None if command.content is None else find_document(paths)
    path = path_in(paths, getattr(command, "file_path", "")) if isinstance(command, FileCommand) else None
    return path if path in paths else None


def _conflicts(skill: Skill, change: Change, contents: Contents) -> Collection[str]:
    has_moved_on = change.base and skill.live_tree not in (None, change.base)
    return merged_tree(skill, change, contents)[1] if has_moved_on else ()


def _resolved(skill: Skill, proposal: Proposal, path: str, step: Change, contents: Contents) -> Change:
    """The stale proposal against the latest revision, with the file in conflict as `step` has it."""
    change = proposal.change
    merged, conflicts = merged_tree(skill, change, contents)
    edited = changed_paths(contents.tree(proposal.written or change.tree), contents.tree(change.tree))
    if len(conflicts) > 1 or path in edited:
        why = f"a reviewer has edited its {path}" if path in edited else f"{len(conflicts)} files conflict"
        raise StaleError(
            f"That cannot mend {proposal.id}, as {why}; ask a reviewer to resolve it, "
            "or withdraw it and propose anew."
        )
    files = {other: entry for other, entry in merged.items() if other != path}
    files |= {other: entry for other, entry in contents.tree(step.tree).items() if other == path}
    check_tree(skill.name, merged, files, contents, limits_for(change.action), allow_secrets=True)
    return _with_content(change, skill.live_tree, contents.add_tree(files))


def _with_content(change: Change, base: str | None, tree: str) -> Change:
    upstream = change.source and (change.upstream or change.tree)
    return change.model_copy(update={"base": base, "tree": tree, "upstream": upstream})
