"""Writing SKILL.md. What is added here loads in the strictest readers; what was supplied is kept as typed."""

import re
from collections.abc import Mapping
from contextlib import suppress

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.document import (
    body_of,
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
    name: str,
    content: str,
    *,
    description: str | None = None,
    category: str | None = None,
    agent_created: bool = True,
) -> bytes:
    """A SKILL.md for `content`, with a frontmatter that has its name and a description."""
    stated = {"category": (category or "").strip(), "agent-created": "" if agent_created else "false"}
    metadata = {key: value for key, value in stated.items() if value}
    content = _checked(content)
    if opens_frontmatter(content):
        return _utf8(_completed(name, content.lstrip(), description, metadata))
    description = _description(name, description, with_lf(content).strip())
    lines = ["---", _line("name", name), _line("description", description)]
    if metadata:
        lines += ["metadata:", *("  " + _line(*entry) for entry in metadata.items())]
    line_end = line_end_of(content)
    return _utf8(line_end.join([*lines, "---", "", _terminated(content, line_end)]))


def redescribed(name: str, document: bytes, description: str) -> bytes:
    """The document with another description."""
    text = decode(document)
    frontmatter = find_frontmatter(text)
    lines = _without(with_lf(text[frontmatter.start : frontmatter.end]).split("\n")[1:-1], "description")
    bare = line_end_of(text).join(["---", *lines, text[frontmatter.end :]])
    called = text_field(read_document(document, name).fields, "name") or name
    return encode_like(document, _completed(called, bare, description, {}))


def with_summary_renewed(old: bytes, new: bytes) -> bytes:
    """A description that was made from the body follows the body, until someone writes one."""
    lines = _summary_lines(old, new)
    return _with_line_swapped(new, *lines) if lines else new


def with_summary_of(old: bytes, new: bytes) -> bytes:
    """Undoes `with_summary_renewed`, so that two changes to one paragraph can be merged."""
    lines = _summary_lines(old, new)
    return _with_line_swapped(new, *reversed(lines)) if lines else new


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


def _summary_lines(old: bytes, new: bytes) -> tuple[str, str] | None:
    """The description made from each body, as a line. None unless they differ, and `old` has its own."""
    with suppress(InvalidInputError):
        was, now = first_words(body_of(old)), first_words(body_of(new))
        if was and now and was != now and _start_of(decode(old), line := _line("description", was)):
            return line, _line("description", now)
    return None


def _with_line_swapped(document: bytes, old: str, new: str) -> bytes:
    if start := _start_of(text := decode(document), old):
        return encode_like(document, text[:start] + new + text[start + len(old) :])
    return document


def _start_of(text: str, line: str) -> int:
    """Where a whole line of the frontmatter starts, or 0."""
    line_end = line_end_of(text)
    found = text.find(line_end + line + line_end, 0, find_frontmatter(text).end)
    return found + len(line_end) if found >= 0 else 0


def _completed(name: str, content: str, description: str | None, metadata: Mapping[str, str]) -> str:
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
    if not (own := text_field(document.fields, "description")):
        expected["description"] = _description(name, description, document.body)
        lines = [*_without(lines, "description"), _line("description", expected["description"])]
    elif (description or "").strip() not in ("", own):
        raise InvalidInputError("The frontmatter already has another description; make the two agree.")
    for key, value in metadata.items():
        lines = _with_metadata(lines, expected.get("metadata") or {}, key, value)
        expected["metadata"] = {**(expected.get("metadata") or {}), key: value}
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


def _with_metadata(lines: list[str], metadata: object, key: str, value: str) -> list[str]:
    if not isinstance(metadata, dict):
        raise InvalidInputError(f"The metadata is not a mapping, so it cannot take a {key}; mend it.")
    if metadata.get(key, value) != value:
        raise InvalidInputError(f"The frontmatter already has another {key}; make the two agree.")
    if key in metadata:
        return lines
    if not metadata:
        return [*_without(lines, "metadata"), "metadata:", "  " + _line(key, value)]
    return _with_first_entry(lines, "metadata", key, value)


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
