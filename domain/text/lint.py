"""What is wrong with a SKILL.md: errors keep Skilltrail from loading it, and warnings trouble other tools."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.names import check_name, is_name
from skilltrail.domain.paths import is_portable
from skilltrail.domain.text.compose import MAX_DESCRIPTION_LENGTH, reads_as_text
from skilltrail.domain.text.document import (
    Document,
    byte_order_mark,
    decode,
    find_frontmatter,
    read_document,
    text_field,
    with_lf,
)
from skilltrail.domain.text.references import outside_references
from skilltrail.domain.tree import DOCUMENT

MAX_COMPATIBILITY_LENGTH = 500

_TEXT_FIELDS = ("license", "compatibility", "allowed-tools")
_STANDARD_FIELDS = frozenset({"name", "description", "metadata", *_TEXT_FIELDS})
_ONE_WORD = r":[ \t]+(\S+)[ \t]*\r?$"
_RESERVED_NAMES = ("synced", "anthropic-skills")


class Problem(NamedTuple):
    """One thing that is wrong with a SKILL.md."""

    severity: Literal["error", "warning"]
    message: str


def lint(content: bytes, folder: str) -> list[Problem]:
    """The problems of a SKILL.md in a folder of this name."""
    return [*lint_format(content, folder), *lint_references(DOCUMENT, content)]


def lint_references(path: str, content: bytes) -> list[Problem]:
    """One warning, if the file at `path` of a skill refers to files outside the skill."""
    if not (found := list(outside_references(path, with_lf(decode(content, "replace"))))):
        return []
    (line, target), more = found[0], f" (and {len(found) - 1:,} more)" * (len(found) > 1)
    message = f"Line {line} of {path} refers to {target[:100]}{more}, outside the skill; copy the file in."
    return [Problem("warning", message)]


def lint_format(content: bytes, folder: str) -> list[Problem]:
    """The problems of its frontmatter and layout alone."""
    try:
        document = read_document(content, folder)
        check_name(document.name)
    except InvalidInputError as error:
        return [Problem("error", str(error))]
    warnings = [
        *document.warnings,
        *_layout_warnings(content),
        *_name_warnings(document, folder),
        *_field_warnings(document.fields),
    ]
    if not document.body:
        warnings.append("There are no instructions; write them below the frontmatter.")
    return [Problem("warning", message) for message in warnings]


def _layout_warnings(content: bytes) -> Iterator[str]:
    text = decode(content)
    start, end, _ = find_frontmatter(text)
    frontmatter = text[start:end]
    if byte_order_mark(content):
        yield "Strict readers refuse a byte order mark; save the file as plain UTF-8."
    if not text.startswith("---"):
        yield "Strict readers want '---' as the very first line; remove what is before it."
    if "---" in frontmatter:
        yield "Some readers end the frontmatter at any '---'; remove the one inside it."
    if re.search(r"[\x85\u2028\u2029\ufeff]|\r(?!\n)", frontmatter):
        yield "The frontmatter has an unusual line break, which strict hosts refuse; use LF or CRLF."
    metadata = "".join(re.findall(r"(?m)^metadata:.*\n((?:[ \t].*\n)*)", frontmatter))
    for key, typed in [
        *re.findall(rf"(?m)^(name|description){_ONE_WORD}", frontmatter),
        *re.findall(rf"(?m)^[ \t]+([\w-]{{1,40}}){_ONE_WORD}", metadata),
    ]:
        if not reads_as_text(typed) and typed.count(".") < 2:  # A version such as 1.0.0 is text.
            yield f"Other tools read the {key} {typed[:40]} as a number, date or boolean; put it in quotes."


def _name_warnings(document: Document, folder: str) -> Iterator[str]:
    stated, name = document.fields.get("name"), document.name
    if not stated:
        yield f"There is no name, so the folder's is used; add 'name: {name}'."
    elif not (isinstance(stated, str) and is_name(stated.strip())):
        yield f"{str(stated)[:80]!r} is not a skill name, so the folder's is used; write 'name: {name}'."
    elif name != folder:
        yield f"Strict hosts want the name {name!r} to equal the folder's, {folder!r}; rename one of them."
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        yield f"Strict hosts will not accept the name {name!r}; use lowercase words joined by single hyphens."
    if name in _RESERVED_NAMES:
        yield f"Claude Code reserves the name {name!r}; choose another."
    if not is_portable(name):
        yield f"Windows cannot have a folder called {name!r}; choose another name."


def _field_warnings(fields: dict[str, Any]) -> Iterator[str]:
    if not text_field(fields, "description"):
        yield "There is no description, so the first words of the body are used; say when to use the skill."
    for key, limit in (("description", MAX_DESCRIPTION_LENGTH), ("compatibility", MAX_COMPATIBILITY_LENGTH)):
        if (length := len(fields.get(key, ""))) > limit:
            yield f"The {key} has {length:,} characters; strict hosts allow {limit:,}."
    for key in _TEXT_FIELDS:
        if not isinstance(fields.get(key, ""), str):
            yield f"Strict hosts want {key!r} as one string; write it on one line."
    metadata = fields.get("metadata", {})
    if not isinstance(metadata, dict) or not all(isinstance(value, str) for value in metadata.values()):
        yield "Strict hosts want 'metadata' to map names to strings; flatten it."
    if others := [repr(key[:40]) for key in fields if key not in _STANDARD_FIELDS]:
        listed = ", ".join(others[:10]) + ", …" * (len(others) > 10)
        yield f"Strict hosts refuse fields outside the standard ({listed}); keep only those your hosts read."
