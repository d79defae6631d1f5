"""Writing SKILL.md. What is added here loads in the strictest readers; what was supplied is kept as typed."""

from __future__ import annotations

import re
from contextlib import suppress

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.document import (
    decode,
    encode_like,
    find_frontmatter,
    first_words,
    line_end_of,
    opens_frontmatter,
    read_document,
    text_field,
    with_lf,
)

MAX_DESCRIPTION_LENGTH = 1024

_TYPED_WORDS = frozenset({"y", "n", "yes", "no", "on", "off", "true", "false", "null", "~"})
_NUMBER_OR_DATE = r"[-+]?\.?\d[\d_.:]*([eE][-+]?\d+)?|0[xob][\da-fA-F]+|\d{4}-\d\d-\d\d(T.+)?"
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def new_document(
    name: str, content: str, *, description: str | None = None, category: str | None = None
) -> bytes:
    """`description` is used only where `content` has none of its own."""
    content = _checked(content)
    category = (category or "").strip()
    if opens_frontmatter(content):
        return _utf8(_completed(name, content.lstrip(), description, category))
    description = _description(name, description, with_lf(content).strip())
    lines = ["---", _line("name", name), _line("description", description)]
    if category:
        lines += ["metadata:", "  " + _line("category", category)]
    line_end = line_end_of(content)
    return _utf8(line_end.join([*lines, "---", "", _terminated(content, line_end)]))


def edited_document(current: bytes, content: str) -> bytes:
    """Content with frontmatter replaces the whole text; content without it replaces the body.

    Either way the file keeps its encoding and its line ends, so that a diff shows only what was changed.
    """
    content = _checked(content)
    if opens_frontmatter(content):
        return _in_the_style_of(current, content.lstrip())
    text = decode(current)
    line_end = line_end_of(text)
    body_start = find_frontmatter(text).body_start
    body = text[body_start:]
    if with_lf(body).strip() == with_lf(content).strip():
        return current
    gap = body[: len(body) - len(body.lstrip("\r\n"))]
    new_body = _terminated(with_lf(content).lstrip("\n"), "\n").replace("\n", line_end)
    return encode_like(current, _terminated(text[:body_start], line_end) + gap + new_body)


def reads_as_text(typed: str) -> bool:
    """Whether YAML takes this, without quotes, as text rather than a number, date, boolean or null."""
    return typed.lower() not in _TYPED_WORDS and not re.fullmatch(_NUMBER_OR_DATE, typed)


def _in_the_style_of(current: bytes, content: str) -> bytes:
    text = decode(current, "replace")
    line_end = line_end_of(text)
    if line_end_of(content) != line_end:
        content = with_lf(content).replace("\n", line_end)
    return encode_like(current, content)


def _checked(content: str) -> str:
    content = re.sub(r"\A[\s\ufeff]*\ufeff", "", content)
    if not content.strip():
        raise InvalidInputError("The content is empty; give the skill's instructions.")
    return content


def _completed(name: str, content: str, description: str | None, category: str) -> str:
    document = read_document(_utf8(content), name)
    stated = text_field(document.fields, "name")
    if stated and stated != name:
        raise InvalidInputError(
            f"The frontmatter names the skill {stated[:80]!r}, not {name!r}; make the two agree."
        )
    frontmatter = find_frontmatter(content)
    lines = typed = with_lf(content[frontmatter.start : frontmatter.end]).split("\n")[1:-1]
    expected = dict(document.fields)
    if not stated:
        expected["name"] = name
        lines = [_line("name", name), *_without(lines, "name")]
    if not text_field(document.fields, "description"):
        expected["description"] = _description(name, description, document.body)
        lines = [*_without(lines, "description"), _line("description", expected["description"])]
    if category:
        metadata = document.fields.get("metadata") or {}
        lines = _with_category(lines, metadata, category)
        expected["metadata"] = {**metadata, "category": category}
    completed = (
        line_end_of(content).join(["---", *lines, content[frontmatter.end :]]) if lines != typed else content
    )
    # Lines cannot be added to every layout that YAML allows, such as `{name: x}`.
    with suppress(InvalidInputError):
        if read_document(_utf8(completed), name).fields == expected:
            return completed
    raise InvalidInputError("No field can be added to this frontmatter; write one 'key: value' a line.")


def _without(lines: list[str], key: str) -> list[str]:
    from skilltrail.domain.text.fields import find_fields

    dropped = {n for field in find_fields(lines) if field.key == key for n in range(field.start, field.end)}
    return [line for number, line in enumerate(lines) if number not in dropped]


def _with_category(lines: list[str], metadata: object, category: str) -> list[str]:
    if not isinstance(metadata, dict):
        raise InvalidInputError("The metadata is not a mapping, so it cannot take a category; mend it.")
    if metadata.get("category", category) != category:
        raise InvalidInputError("The frontmatter already has another category; make the two agree.")
    if "category" in metadata:
        return lines
    if not metadata:
        return [*_without(lines, "metadata"), "metadata:", "  " + _line("category", category)]
    return _with_first_entry(lines, "metadata", "category", category)


def _with_first_entry(lines: list[str], mapping: str, key: str, value: str) -> list[str]:
    """Add to a mapping in the style that it was typed in: indented lines, or braces."""
    from skilltrail.domain.text.fields import find_fields

    for field in reversed(find_fields(lines)):
        filled = [n for n, line in enumerate(field.typed) if line.strip()[:1] not in ("", "#")]
        if field.key == mapping and filled:
            place = field.start + filled[0]
            first = lines[place]
            if field.typed[filled[0]].lstrip().startswith("{"):
                added = [first.replace("{", f"{{{_quoted(key)}: {_quoted(value)}, ", 1)]
            else:
                added = [first.removesuffix(first.lstrip()) + _line(key, value), first]
            return [*lines[:place], *added, *lines[place + 1 :]]
    return lines


def _description(name: str, description: str | None, body: str) -> str:
    description = (description or "").strip() or first_words(body) or name
    if len(description) > MAX_DESCRIPTION_LENGTH:
        raise InvalidInputError(
            f"The description has {len(description):,} characters; shorten it to {MAX_DESCRIPTION_LENGTH:,}."
        )
    return description


def _line(key: str, value: str) -> str:
    return f"{_scalar(key)}: {_scalar(value)}"


def _scalar(text: str) -> str:
    """`text` as one line that YAML 1.1 and 1.2 both read back as that text."""
    is_plain = text[:1].isalpha() and text.isprintable() and not re.search(r"[:#]|---| $", text)
    return text if is_plain and reads_as_text(text) else _quoted(text)


def _quoted(text: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]', _escape, text)
    # The reference parser ends the frontmatter at three hyphens anywhere.
    return '"' + escaped.replace("---", "--\\x2d") + '"'


def _escape(match: re.Match[str]) -> str:
    return _ESCAPES.get(match[0]) or f"\\u{ord(match[0]):04x}"


def _terminated(text: str, line_end: str) -> str:
    return text if text.endswith(("\n", "\r")) else text + line_end


def _utf8(text: str) -> bytes:
    return encode_like(b"", text)
