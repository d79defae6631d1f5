"""The fields of a frontmatter or a bundle, read as their author meant them.

Valid YAML is read as YAML. Otherwise each field is read alone, and one that still fails is taken as text.
"""

import re
from itertools import pairwise, takewhile
from textwrap import dedent
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.yaml_values import NotYamlError, Value, ValueReader, check_depth

MAX_YAML_BYTES = 65_536

# In a sentence, " #" is far more often an issue number or a channel than a comment.
_PROSE_FIELDS = ("description", "when_to_use", "argument-hint", "instruction")
_KEY = re.compile(r"""(?:"([^"]+)"|'([^']+)'|(\w[\w .-]{0,80}?))[ \t]*:(?=\s|$)|([a-z_-]+):(?!//)""")


class Fields(NamedTuple):
    """The values in some YAML, and what had to be forgiven to read them."""

    values: dict[str, Value]
    warnings: tuple[str, ...]


class RawField(NamedTuple):
    """One top-level field as typed: `lines[start:end]`, of which `typed` is all after the colon."""

    key: str
    start: int
    end: int
    typed: list[str]


def read_fields(text: str) -> Fields:
    """`text` has LF line ends."""
    if len(text.encode()) > MAX_YAML_BYTES:
        raise InvalidInputError(f"The YAML is over the limit of {MAX_YAML_BYTES:,} bytes; shorten it.")
    reader = ValueReader()
    try:
        values = reader.read(text)
        if not isinstance(values, dict):
            raise NotYamlError("they are not 'key: value' lines")
    except NotYamlError as error:
        reader = ValueReader()
        values = _read_leniently(reader, text, 0)
        if not reader.warnings:
            reader.warnings.append(f"Strict YAML readers will not load the fields ({error}).")
    if "#" in text or ": &" in text:
        _restore_cut_prose(reader, text, values)
    return Fields(values, tuple(dict.fromkeys(reader.warnings)))


def find_fields(lines: list[str]) -> list[RawField]:
    """The top-level fields among the lines, found without parsing YAML."""
    keys = [(number, key) for number, line in enumerate(lines) if (key := _KEY.match(line))]
    ends = [number for number, _ in keys[1:]] + [len(lines)]
    return [
        RawField(key[key.lastindex or 0], start, end, [lines[start][key.end() :], *lines[start + 1 : end]])
        for (start, key), end in zip(keys, ends, strict=False)
    ]


def _read_leniently(reader: ValueReader, text: str, depth: int) -> dict[str, Value]:
    check_depth(depth)
    lines = dedent(text).split("\n")
    lines = ["" if line.rstrip() in ("---", "...") else line for line in lines]
    fields = find_fields(lines)
    for line in lines[: fields[0].start if fields else None]:
        if _has_content(line):
            raise _not_a_field(line)
    values: dict[str, Value] = {}
    for field in fields:
        reader.put(values, field.key, _read_field(reader, field, depth))
    return values


def _read_field(reader: ValueReader, field: RawField, depth: int) -> Value:
    first, *rest = field.typed
    try:
        alone = reader.read("\n".join([f"key: {first.lstrip()}", *rest, ""]), depth)
        if isinstance(alone, dict) and len(alone) == 1:
            return alone["key"]
        problem = "a line is not indented"
    except NotYamlError as error:
        problem = str(error)
    below = [line for line in rest if _has_content(line)]
    nested = below[0] if below and not _has_content(first) else ""
    if nested[:1].isspace() and _KEY.match(nested.lstrip()):
        return _read_block(reader, field, len(nested) - len(nested.lstrip()), depth)
    _refuse_stray_paragraph(rest)
    if field.key == "name" and (stray := next(filter(_is_stray, rest), None)):
        raise _not_a_field(stray)
    reader.warnings.append(
        f"Strict YAML readers will not load {field.key[:80]!r} ({problem}); put its text in quotes."
    )
    if nested.lstrip().startswith("- "):
        items = re.split(r"(?m)^[ \t]*- ", "\n".join(map(_without_comment, below)))[1:]
        return [_unquoted(" ".join(item.split())) for item in items]
    if re.fullmatch(r"[|>][+-]?", first.strip()):
        return ("\n" if "|" in first else " ").join(line.strip() for line in rest).strip()
    if field.key not in _PROSE_FIELDS:
        field = field._replace(typed=[*map(_without_comment, field.typed)])
    return _unquoted(_as_typed(field))


def _read_block(reader: ValueReader, field: RawField, indent: int, depth: int) -> Value:
    """A mapping below its key. Text that runs on straight after it belongs to no field."""
    rest = field.typed[1:]
    block = list(takewhile(lambda line: not _is_stray(line), rest))
    if len(block) < len(rest):
        _refuse_stray_paragraph(rest[: len(block) + 1])
        reader.warnings.append(
            f"Strict YAML readers will not load the text from {rest[len(block)][:40]!r} on, which is in no "
            "field and is left out; move it below the frontmatter."
        )
    return _read_leniently(
        reader, "\n".join(line[:indent].lstrip() + line[indent:] for line in block), depth + 1
    )


def _refuse_stray_paragraph(lines: list[str]) -> None:
    """A wrapped line continues its field, but a new paragraph means that the body has begun."""
    for above, line in pairwise(lines):
        if _is_stray(line) and not _has_content(above):
            raise _not_a_field(line)


def _is_stray(line: str) -> bool:
    return _has_content(line) and not line[0].isspace()


def _restore_cut_prose(reader: ValueReader, text: str, values: dict[str, Value]) -> None:
    for field in {field.key: field for field in find_fields(dedent(text).split("\n"))}.values():
        value = values.get(field.key)
        if field.key not in _PROSE_FIELDS or not isinstance(value, str):
            continue
        typed = _as_typed(field)
        if typed.startswith(("'", '"', "|", ">", "*", "!", "# ")):
            continue
        anchor = re.match(r"&([\w-]+)", typed)
        is_cut = f"*{anchor[1]}" not in text if anchor else re.search(r"(?:^|\s)#", typed)
        if is_cut:
            values[field.key] = typed
            sign = "&" if anchor else "#"
            reader.warnings.append(f"Other tools cut {field.key!r} at its {sign!r}; put its text in quotes.")


def _as_typed(field: RawField) -> str:
    first, *rest = field.typed
    return " ".join(line.strip() for line in [first, *filter(_has_content, rest)]).strip()


def _unquoted(text: str) -> str:
    """Quotes around the whole are dropped, but not those of `"this" or "that"`."""
    quote, inside = text[:1], text[1:-1]
    if len(text) < 2 or quote not in "'\"" or text[-1] != quote:
        return text
    return text if re.match(rf"[^{quote}]*[^\s{quote}]{quote}[\s,]", inside) else inside


def _without_comment(line: str) -> str:
    return line.partition(" # ")[0]


def _has_content(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _not_a_field(line: str) -> InvalidInputError:
    return InvalidInputError(
        f"The line {line.strip()[:40]!r} stands among the fields but is not 'key: value'; "
        "mend it, or if it starts a skill's body, put a line of '---' above it."
    )
