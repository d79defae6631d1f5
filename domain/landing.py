"""What a change would do to a skill as it stands now."""

from collections.abc import Iterator
from typing import Protocol

from skilltrail.domain.channels import Pointers
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ErasedError, InvalidInputError, StaleError
from skilltrail.domain.event_types import Status
from skilltrail.domain.limits import IMPORTED, WRITTEN, SizeLimits
from skilltrail.domain.results import TEXTLESS, Action
from skilltrail.domain.text.compose import with_summary_of, with_summary_renewed
from skilltrail.domain.text.merge import includes, merge
from skilltrail.domain.tree import File, Tree, changed_paths, is_document
from skilltrail.domain.validation import check_merge, check_shape, check_tree

_OVERLAP = "it overlaps a later change to {}"


class SkillLike(Protocol):
    """The aggregate, or its view."""

    @property
    def name(self) -> str: ...
    @property
    def status(self) -> Status: ...
    @property
    def tree(self) -> str | None: ...
    @property
    def source(self) -> str | None: ...
    @property
    def upstream(self) -> str | None: ...
    @property
    def suspended(self) -> bool: ...
    @property
    def pointers(self) -> Pointers: ...


class ChangeLike(Protocol):
    """A change, or the view of its proposal."""

    @property
    def action(self) -> Action: ...
    @property
    def base(self) -> str | None: ...
    @property
    def tree(self) -> str: ...
    @property
    def permanent(self) -> bool: ...
    @property
    def source(self) -> str | None: ...
    @property
    def upstream(self) -> str | None: ...
    @property
    def channel(self) -> str | None: ...


def landing(skill: SkillLike, change: ChangeLike, contents: Contents) -> str:
    """The tree that approving now would leave (for a removal, the one that it would remove).

    Raises StaleError where the skill has moved on in a way that cannot be merged.
    """
    name = skill.name
    if brings_in(change):
        if skill.status == "active":
            raise StaleError(f"'{name}' was created by someone else meanwhile")
        return change.tree
    wanted = ("archived",) if change.action == "restore" else ("active",)
    reaches_archive = change.permanent or change.action == "demote"
    if skill.status not in wanted and not (reaches_archive and skill.status == "archived"):
        state = "not approved yet" if skill.status == "absent" else f"{skill.status} now"
        raise StaleError(f"'{name}' is {state}")
    if change.action == "resume" and not skill.suspended:
        raise StaleError(f"'{name}' is not suspended any more")
    if change.channel:
        pointer = skill.pointers.get(change.channel)
        if change.base != (pointer and pointer.tree):
            raise StaleError(f"{change.channel} serves another revision of '{name}' now")
        return change.tree
    if skill.tree == base_of(skill, change):
        return change.tree
    if change.action in TEXTLESS:
        raise StaleError(f"'{name}' has changed since")
    try:
        return _merged(skill, change, contents)
    except (InvalidInputError, ErasedError) as error:
        raise StaleError(f"it cannot be merged with later changes ({str(error).rstrip('.')})") from None


def brings_in(change: ChangeLike) -> bool:
    """Whether the change is for a skill that is not there yet."""
    return change.base is None and not change.channel


def base_of(skill: SkillLike, change: ChangeLike) -> str | None:
    """An import's base is the last version of its source that landed, unless a reviewer has edited it."""
    is_update = change.action == "import" and not change.upstream and change.source == skill.source
    return (change.base and is_update and skill.upstream) or change.base


def holds(newer: ChangeLike, older: ChangeLike, contents: Contents) -> bool:
    """Whether one change has all that another has, so that dropping the other loses nothing."""
    paths = changed_paths(contents.tree(older.base), contents.tree(older.tree))
    base, old, new = (contents.files(tree, paths) for tree in (older.base, older.tree, newer.tree))

    def is_kept(was: File, then: File | None, now: File | None) -> bool:
        if not (then and now):
            return then == now
        return then.executable == now.executable and includes(was.content, then.content, now.content)

    return all(is_kept(base.get(path, File(b"")), old.get(path), new.get(path)) for path in paths)


def merged_tree(skill: SkillLike, change: ChangeLike, contents: Contents) -> tuple[Tree, dict[str, str]]:
    """The three-way merge, and what is wrong with each file that did not merge. Overlaps have markers."""
    base, ours, theirs = map(contents.tree, (base_of(skill, change), skill.tree, change.tree))
    tree, conflicts = dict(ours), {}
    for path, file, conflict in _merge_files(skill.name, base, ours, theirs, contents):
        if conflict:
            conflicts[path] = conflict
        if file is None:
            del tree[path]
        else:
            tree[path] = contents.add_file(file)
    return tree, conflicts


def _merged(skill: SkillLike, change: ChangeLike, contents: Contents) -> str:
    current = contents.tree(skill.tree)
    tree, conflicts = merged_tree(skill, change, contents)
    if conflicts:
        raise StaleError(next(iter(conflicts.values())))
    if tree == current and change.action != "import":
        raise StaleError(f"'{skill.name}' already has this change")
    # Each side has been searched for credentials, and may be as large as it was allowed to be.
    sides = {
        **current,
        **{path: it for path, it in contents.tree(change.tree).items() if tree.get(path) == it},
    }
    check_tree(skill.name, sides, tree, contents, limits_for(change.action), allow_secrets=True)
    check_shape(skill.name, current, tree, contents)
    return contents.add_tree(tree)


def limits_for(action: Action) -> SizeLimits:
    """How large the files of such a change may be."""
    return IMPORTED if action == "import" else WRITTEN


def _merge_files(
    name: str, base: Tree, ours: Tree, theirs: Tree, contents: Contents
) -> Iterator[tuple[str, File | None, str | None]]:
    """For each path that `theirs` would alter: its merged file (None: removed), and any conflict."""
    for path in changed_paths(base, theirs):
        was, now, wanted = base.get(path), ours.get(path), theirs.get(path)
        if now == wanted:
            continue
        if now == was or now is None or wanted is None:
            file = wanted and File(contents.read(wanted.digest), wanted.executable)
            yield path, file, None if now == was else _OVERLAP.format(path)
            continue
        # With its base erased, a merge is an ordinary conflict that a reviewer can resolve.
        original = (was and contents.find(was.digest)) or b""
        merged, conflict = _merge_file(name, path, original, *map(contents.read, (now.digest, wanted.digest)))
        executable = wanted.executable if was and was.executable == now.executable else now.executable
        yield path, File(merged, executable), conflict


def _merge_file(name: str, path: str, base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, str | None]:
    if is_document(path):
        ours, theirs = with_summary_of(base, ours), with_summary_of(base, theirs)
    merged, overlaps = merge(base, ours, theirs)
    if overlaps:
        return merged, _OVERLAP.format(path)
    try:
        check_merge(name, path, merged, base, ours, theirs)
    except InvalidInputError as error:
        return merged, f"it cannot be merged with a later change to {path} ({str(error).rstrip('.')})"
    return with_summary_renewed(base, merged) if is_document(path) else merged, None
