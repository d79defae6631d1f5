"""Strict YAML to JSON-ready values, within limits. Every scalar stays the text that was typed."""

import re
from typing import TypeAlias

import yaml

from skilltrail.domain.errors import InvalidInputError

MAX_DEPTH = 32
MAX_ALIASED_CHARACTERS = 65_536

Value: TypeAlias = "str | list[Value] | dict[str, Value]"

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD_KINDS = ("str", "int", "float", "bool", "null", "timestamp", "seq", "map")
_STANDARD_TAGS = {None, *(f"tag:yaml.org,2002:{kind}" for kind in _STANDARD_KINDS)}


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
