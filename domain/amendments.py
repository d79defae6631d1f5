"""A reviewer's edit of a proposal."""

from skilltrail.domain.commands import Amend
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ConflictError, InvalidInputError, StaleError
from skilltrail.domain.events import Change
from skilltrail.domain.gate import check_expected, stale
from skilltrail.domain.landing import landing, limits_for, merged_tree
from skilltrail.domain.paths import check_new_path
from skilltrail.domain.results import TEXTLESS
from skilltrail.domain.skill import Proposal, Skill
from skilltrail.domain.text.merge import marker_left
from skilltrail.domain.tree import File, find_document
from skilltrail.domain.validation import check_frontmatter_kept, check_tree


def amended_change(skill: Skill, proposal: Proposal, command: Amend, contents: Contents) -> Change:
    """The proposal with the reviewer's files, against the skill as it stands now.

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
        if path not in start:
            check_new_path(path)
        old = contents.files(shown, [path]).get(path, File(b""))
        if marker := marker_left(old.content, content):
            raise ConflictError(
                f"{path} still has conflicts; keep what is right, and delete each line {marker}."
            )
        files[path] = old._replace(content=content)
    tree = contents.add_files(files, onto=start)
    limits = limits_for(change.action)
    check_tree(skill.name, start, contents.tree(tree), contents, limits, allow_secrets=command.allow_secrets)
    if edited := find_document(files):
        sides = [change.tree, *filter(None, [skill.live_tree])]
        check_frontmatter_kept(skill.name, files[edited].content, *map(contents.document, sides))
    if tree == change.tree and change.base == skill.live_tree:
        return change
    upstream = change.source and (change.upstream or change.tree)
    return change.model_copy(update={"base": skill.live_tree, "tree": tree, "upstream": upstream})
