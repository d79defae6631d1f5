"""The fields of a frontmatter or a bundle, read as their author meant them, as JSON-ready values.

Valid YAML is read as YAML, within limits, and every scalar stays the text that was typed. Otherwise each
field is read alone, and one that still fails is taken as text.
"""

import re
from itertools import pairwise, takewhile
from textwrap import dedent
from typing import NamedTuple, TypeAlias

import yaml

from skilltrail.domain.errors import InvalidInputError

MAX_DEPTH = 32
MAX_ALIASED_CHARACTERS = 65_536

Value: TypeAlias = "str | list[Value] | dict[str, Value]"

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD_KINDS = ("str", "int", "float", "bool", "null", "timestamp", "seq", "map")
_STANDARD_TAGS = {None, *(f"tag:yaml.org,2002:{kind}" for kind in _STANDARD_KINDS)}
MAX_YAML_BYTES = 65_536

# In a sentence, " #" is far more often an issue number or a channel than a comment.
_PROSE_FIELDS = ("description", "when_to_use", "argument-hint", "instruction")
_KEY = re.compile(r"""(?:"([^"]+)"|'([^']+)'|(\w[\w .-]{0,80}?))[ \t]*:(?=\s|$)|([a-z_-]+):(?!//)""")


class NotYamlError(Exception):
    """The text breaks YAML's rules, so only a lenient reading is left."""


def check_depth(depth: int) -> None:
    """Refuses YAML that is nested too deeply."""
    if depth > MAX_DEPTH:
        raise InvalidInputError(f"The YAML is nested more than {MAX_DEPTH} levels deep; flatten it.")


class ValueReader:
    """Reads the pieces of one file, which share their anchors and one allowance for aliases.

    Values are built from the parser's events, because the C loader's own composer recurses without
    a limit and can overflow the stack.
    """

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._anchors: dict[str, Value] = {}
        self._aliased = 0

    def read(self, text: str, depth: int = 0) -> Value:
        """The value of one YAML document that stands `depth` levels deep."""
        try:
            self._next_event = _Parser(text).get_event
            self._next_event()
            if isinstance(self._next_event(), yaml.StreamEndEvent):
                return {}
            value = self._value(self._next_event(), depth)
            self._next_event()
            if not isinstance(self._next_event(), yaml.StreamEndEvent):
                raise NotYamlError("it holds more than one document")
        except (yaml.YAMLError, ValueError, OverflowError) as error:
            # libyaml looks ahead, and may give up on a run of brackets before their events are counted.
            check_depth(max(map(len, re.findall(r"[\[{]+", text)), default=0))
            raise NotYamlError(getattr(error, "problem", None) or "it holds a control character") from None
        return value

    def put(self, fields: dict[str, Value], key: str, value: Value) -> None:
        """Sets a field, with a warning if it was given before."""
        if key in fields:
            self.warnings.append(f"{key[:80]!r} is given twice and the last one counts; remove the other.")
        fields[key] = value

    def _value(self, event: yaml.Event, depth: int) -> Value:
        check_depth(depth)
        value: Value
        if isinstance(event, yaml.ScalarEvent):
            value = event.value
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(self._children(depth))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._children(depth)
        elif isinstance(event, yaml.AliasEvent) and event.anchor in self._anchors:
            self.warnings.append("YAML aliases are refused by strict hosts; write the value out.")
            return self._copy(self._anchors[event.anchor], depth)
        else:
            raise NotYamlError("'*' starts an alias")
        if event.tag not in _STANDARD_TAGS:
            raise NotYamlError("'!' starts a tag")
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _children(self, depth: int) -> list[Value]:
        children = []
        while not isinstance(event := self._next_event(), yaml.CollectionEndEvent):
            children.append(self._value(event, depth + 1))
        return children

    def _mapping(self, children: list[Value]) -> dict[str, Value]:
        fields: dict[str, Value] = {}
        inherited: dict[str, Value] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, str):
                raise NotYamlError("a key is not text")
            parents = value if isinstance(value, list) else [value]
            if key == "<<" and (mappings := [parent for parent in parents if isinstance(parent, dict)]):
                inherited = {name: item for parent in reversed(mappings) for name, item in parent.items()}
            else:
                self.put(fields, key, value)
        return inherited | fields

    def _copy(self, value: Value, depth: int) -> Value:
        check_depth(depth)
        self._aliased += 1 + sum(map(len, value)) if isinstance(value, dict) else 1 + len(value)
        if self._aliased > MAX_ALIASED_CHARACTERS:
            raise InvalidInputError(
                f"The YAML aliases expand to more than {MAX_ALIASED_CHARACTERS:,} characters; remove them."
            )
        if isinstance(value, dict):
            return {key: self._copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [self._copy(item, depth + 1) for item in value]
        return value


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
    """The fields in a YAML mapping. `text` has LF line ends."""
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
