"""What every new tree must pass, however it was made."""

from __future__ import annotations

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import CredentialError, InvalidInputError
from skilltrail.domain.limits import Limits, check_totals
from skilltrail.domain.paths import check_path, check_paths_coexist
from skilltrail.domain.secrets.credentials import find_unmistakable
from skilltrail.domain.text.document import decode, read_document
from skilltrail.domain.tree import Tree, changed_paths, document_path


def check_tree(
    name: str, before: Tree, after: Tree, contents: Contents, limits: Limits, *, allow_secrets: bool = False
) -> None:
    """Only what differs from `before` is examined, so an untidy skill can still be improved."""
    if not allow_secrets and (found := find_unmistakable("\n".join(after.keys() - before.keys()))):
        raise CredentialError(f"A file's name holds a credential ({found[0].kind}); rename the file.")
    written = 0
    for path in changed_paths(before, after):
        if path not in after:
            continue
        check_path(path)
        old = contents.find(before[path].digest) or b"" if path in before else b""
        new = contents.read(after[path].digest)
        limits.check(path, len(new), len(old))
        written += len(new)
        if not allow_secrets:
            _check_no_credential_added(path, old, new)
    check_totals(len(after), written)
    check_shape(name, before, after, contents)


def check_shape(name: str, before: Tree, after: Tree, contents: Contents) -> None:
    """The files can live in one folder, and SKILL.md is readable and still names the same skill."""
    if after.keys() - before.keys():
        check_paths_coexist(after)
    path = document_path(after)
    if after[path] == before.get(path):
        return
    called = _name_in(after, name, contents)
    if called != name and (not before or called != _name_in(before, name, contents)):
        raise InvalidInputError(
            f"That would rename '{name}' to '{called}'; keep the name, or create '{called}' as a new skill."
        )


def check_frontmatter_kept(name: str, before: bytes, after: bytes, *, is_patch: bool) -> None:
    """Refuses what Skilltrail would still load, and other tools would not.

    A whole new text is its author's to lay out, but a patch that spoils the fields is a slip.
    """
    old, new = read_document(before, name), read_document(after, name)
    called = new.fields.get("name", "")
    if called not in (name, old.fields.get("name", "")):
        change = f"rename '{name}' to {str(called)[:80]!r}" if called else f"take the name out of '{name}'"
        raise InvalidInputError(f"That would {change}; keep the line 'name: {name}' in the frontmatter.")
    if not is_patch:
        return
    if new.warnings and not old.warnings:
        raise InvalidInputError(f"That would break the frontmatter. {new.warnings[0]}")
    if old.fields.get("description") and not new.fields.get("description"):
        raise InvalidInputError("That would take the description out of the frontmatter; change it instead.")


def _name_in(tree: Tree, name: str, contents: Contents) -> str:
    path = document_path(tree)
    try:
        return read_document(contents.read(tree[path].digest), name).name
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: {error}") from None


def _check_no_credential_added(path: str, old: bytes, new: bytes) -> None:
    text = _searchable(new)
    if not (found := find_unmistakable(text)):
        return
    lines, old_lines = text.split("\n"), set(_searchable(old).split("\n"))
    for credential in found:
        if lines[credential.line - 1] not in old_lines:
            raise CredentialError(
                f"{path} line {credential.line} holds a credential ({credential.kind}); "
                "read it from the environment instead, or have a person allow it with --allow-secrets."
            )


def _searchable(content: bytes) -> str:
    try:
        return decode(content)
    except InvalidInputError:
        # A token is ASCII, and leaks from a binary file just as well.
        return content.decode("latin-1")
