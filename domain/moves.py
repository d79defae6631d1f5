"""Giving a skill another name."""

from contextlib import suppress

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.compose import reads_as_text
from skilltrail.domain.text.document import decode, encode_like, find_frontmatter, read_document, with_lf
from skilltrail.domain.text.fields import find_fields
from skilltrail.domain.tree import document_path


def renamed(document: bytes, name: str) -> bytes:
    """SKILL.md with this `name`, and nothing else changed. One that states no name goes by its folder."""
    fields = read_document(document, name).fields
    if fields.get("name", name) == name:
        return document
    text = decode(document)
    frontmatter = find_frontmatter(text)
    head = text[frontmatter.start : frontmatter.end]
    lines, typed = with_lf(head).split("\n"), head.splitlines(keepends=True)
    for field in find_fields(lines):
        if field.key == "name":
            line_end = typed[field.start][len(lines[field.start]) :]
            typed[field.start] = f"name: {name if reads_as_text(name) else repr(name)}{line_end}"
    result = encode_like(document, text[: frontmatter.start] + "".join(typed) + text[frontmatter.end :])
    with suppress(InvalidInputError):
        if read_document(result, name).fields == fields | {"name": name}:
            return result
    raise InvalidInputError("The name in SKILL.md cannot be replaced; first write it as one line, 'name: …'.")


def as_named(tree: str, name: str, contents: Contents) -> str:
    """An earlier revision under the skill's present name. Before a move, or in git's past, it had another."""
    called = read_document(contents.document(tree), name).name
    return tree if called == name else renamed_tree(tree, name, contents)


def renamed_tree(tree: str, name: str, contents: Contents) -> str:
    """The tree with its SKILL.md renamed."""
    entries = contents.tree(tree)
    ((path, file),) = contents.files(tree, [document_path(entries)]).items()
    return contents.add_files({path: file._replace(content=renamed(file.content, name))}, onto=entries)
