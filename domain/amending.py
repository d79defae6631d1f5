"""A reviewer's edit of a proposal."""

from __future__ import annotations

from skilltrail.domain.commands import Amend
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ConflictError, InvalidInputError, StaleError
from skilltrail.domain.events import Change
from skilltrail.domain.gate import check_expected
from skilltrail.domain.landing import REMOVALS, landing, merged_tree
from skilltrail.domain.limits import WRITTEN
from skilltrail.domain.paths import check_new_path
from skilltrail.domain.skill import Proposal, Skill
from skilltrail.domain.tree import File
from skilltrail.domain.validation import check_tree

_CONFLICT_MARKER = b"<<<<<<< current"


def amended_change(skill: Skill, proposal: Proposal, command: Amend, contents: Contents) -> Change:
    """The proposal with the reviewer's files, against the skill as it stands now.

    This is also how a stale proposal's conflicts are resolved: by giving each conflicted file.
    """
    change = proposal.change
    if change.action in (*REMOVALS, "restore", "rollback"):
        raise InvalidInputError(f"A proposal to {change.action} has no text to edit; approve or reject it.")
    try:
        digest = landing(skill, change, contents)
        check_expected(proposal.id, command.expect, digest)
        start = contents.tree(digest)
    except StaleError as error:
        if skill.live_tree is None or change.base is None:
            raise StaleError(f"{proposal.id} is stale: {error}. Reject it and propose it anew.") from None
        start, conflicts = merged_tree(skill, change, contents)
        check_expected(proposal.id, command.expect, contents.add_tree(start))
        if unresolved := [
            path for path in conflicts if _CONFLICT_MARKER in command.files.get(path, _CONFLICT_MARKER)
        ]:
            raise ConflictError(f"{unresolved[0]} still has conflicts; resolve them, then save.") from None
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
