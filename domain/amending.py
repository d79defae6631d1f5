"""A reviewer's edit of a proposal."""

from __future__ import annotations

from skilltrail.domain.commands import Amend
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ConflictError, InvalidInputError, StaleError
from skilltrail.domain.events import Change
from skilltrail.domain.gate import check_expected, stale
from skilltrail.domain.landing import TEXTLESS, landing, merged_tree
from skilltrail.domain.limits import WRITTEN
from skilltrail.domain.paths import check_new_path
from skilltrail.domain.skill import Proposal, Skill
from skilltrail.domain.text.merge import marker_left
from skilltrail.domain.tree import File
from skilltrail.domain.validation import check_tree


def amended_change(skill: Skill, proposal: Proposal, command: Amend, contents: Contents) -> Change:
    """The proposal with the reviewer's files, against the skill as it stands now.

    This is also how a stale proposal's conflicts are resolved: by giving each conflicted file.
    """
    change = proposal.change
    if change.action in TEXTLESS:
        raise InvalidInputError(f"A proposal to {change.action} has no text to edit; approve or reject it.")
    try:
        digest = landing(skill, change, contents)
        check_expected(proposal.id, command.expect, digest)
        start = contents.tree(digest)
    except StaleError as error:
        if skill.live_tree is None or change.base is None:
            raise stale(skill, proposal, error) from None
        start, conflicts = merged_tree(skill, change, contents)
        check_expected(proposal.id, command.expect, contents.add_tree(start))
        for path in conflicts:
            marked = contents.read(start[path].digest) if path in start else b""
            _check_resolved(path, marked, command.files.get(path))
    for path in command.files.keys() - start.keys():
        check_new_path(path)
    files = {
        path: File(content, path in start and start[path].executable)
        for path, content in command.files.items()
    }
    tree = contents.add_files(files, onto=start)
    check_tree(skill.name, start, contents.tree(tree), contents, WRITTEN, allow_secrets=command.allow_secrets)
    if tree == change.tree and change.base == skill.live_tree:
        return change
    upstream = change.source and (change.upstream or change.tree)
    return change.model_copy(update={"base": skill.live_tree, "tree": tree, "upstream": upstream})


def _check_resolved(path: str, marked: bytes, resolved: bytes | None) -> None:
    if resolved is None:
        raise ConflictError(f"{path} still has conflicts; resolve them, then save.")
    if marker := marker_left(marked, resolved):
        raise ConflictError(f"{path} still has conflicts; keep what is right, and delete each line {marker}.")
