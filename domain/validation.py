"""What every new tree must pass, however it was made."""

import re
from collections.abc import Mapping
from contextlib import suppress

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import CredentialError, InvalidInputError
from skilltrail.domain.limits import SizeLimits, check_totals
from skilltrail.domain.paths import check_path, check_paths_coexist
from skilltrail.domain.secrets.credentials import find_unmistakable
from skilltrail.domain.text.document import decode, parsed_fields, read_document
from skilltrail.domain.tree import Tree, changed_paths, document_path, is_document
from skilltrail.lazy import orjson


def check_tree(
    name: str,
    before: Tree,
    after: Tree,
    contents: Contents,
    limits: SizeLimits,
    *,
    allow_secrets: bool = False,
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


def check_name_kept(name: str, document: bytes, *parents: bytes) -> None:
    """Refuses a name that Skilltrail would overlook, and other tools would not."""
    called = read_document(document, name).fields.get("name", "")
    if called not in (name, *(read_document(parent, name).fields.get("name", "") for parent in parents)):
        change = f"rename '{name}' to {str(called)[:80]!r}" if called else f"take the name out of '{name}'"
        raise InvalidInputError(f"That would {change}; keep the line 'name: {name}' in the frontmatter.")


def check_frontmatter_kept(name: str, document: bytes, *parents: bytes) -> None:
    """Refuses a patch, a merge or a reviewer's edit that spoils the frontmatter of its parents.

    A whole new text is its author's to lay out, and gets a finding instead.
    """
    check_name_kept(name, document, *parents)
    new, olds = read_document(document, name), [read_document(parent, name) for parent in parents]
    known = {_without_cause(warning) for old in olds for warning in old.warnings}
    for warning in new.warnings:
        if _without_cause(warning) not in known:
            raise InvalidInputError(f"That would break the frontmatter. {warning}")
    if all(old.fields.get("description") for old in olds) and not new.fields.get("description"):
        raise InvalidInputError("That would take the description out of the frontmatter; change it instead.")


def check_merge(name: str, path: str, merged: bytes, base: bytes, ours: bytes, theirs: bytes) -> None:
    """Lines can merge cleanly into fields that mean what neither side wrote."""
    if is_document(path):
        check_frontmatter_kept(name, merged, ours, theirs)
    now, was, one, other = (_fields_in(name, path, content) for content in (merged, base, ours, theirs))
    if one is None or other is None:
        return
    if now is None:
        raise InvalidInputError(f"That would break {path}.")
    for key in sorted({*now, *one, *other}):
        changed = [side.get(key) for side in (one, other) if side.get(key) != (was or {}).get(key)]
        if len(changed) < 2 and now.get(key) != (changed or [one.get(key)])[0]:
            raise InvalidInputError(f"That would give {key[:80]!r} a value that neither change has.")


def _fields_in(name: str, path: str, content: bytes) -> Mapping[str, object] | None:
    """The top-level fields of SKILL.md, or of a JSON or YAML file. None if it is not a sound one of these."""
    with suppress(InvalidInputError, ValueError):
        if is_document(path):
            return read_document(content, name).fields
        if path.endswith(".json"):
            value = orjson.loads(decode(content))
            return value if isinstance(value, dict) else {"": value}
        if path.endswith((".yaml", ".yml")):
            values, warnings = parsed_fields(decode(content))
            return None if warnings else dict(orjson.loads(values))
    return None


def _without_cause(warning: str) -> str:
    return re.sub(r"\(.*\)", "", warning)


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
