"""Changing one value in a JSON file and no other byte, so that its layout and comments survive."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from skilltrail.domain.text.document import line_end_of

# Keys of objects and indexes of lists, from the top down.
Path = Sequence[str | int]

_STRING = r'"(?:[^"\\]|\\.)*"'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[]}}])", re.DOTALL)
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


class _Span(NamedTuple):
    """An item of an object or a list: where it starts, where its value does, and where both end."""

    key: str | int
    start: int
    value: int
    end: int


class JsonText:
    """A JSON file's text. Raises ValueError if it is not JSON, or has one key twice.

    With `comments`, a comma may also follow a last item.
    """

    def __init__(self, text: str, *, comments: bool) -> None:
        self.text = text
        self._comments = comments
        self._plain = text
        for extra in (_STRING_OR_COMMENT, _STRING_OR_LAST_COMMA) if comments else ():
            self._plain = extra.sub(_blank_unless_string, self._plain)
        self.value: Any = json.loads(self._plain, object_pairs_hook=_without_repeats)

    def with_value(self, path: Path, value: object) -> JsonText:
        """Sets a value, making the objects above it. The index after a list's last item appends."""
        *above, key = path
        parent = self._find(above)
        if parent is None:
            return self.with_value(above, [value] if isinstance(key, int) else {key: value})
        if self._plain[parent.value] != (opening := "[" if isinstance(key, int) else "{"):
            kind = "a list" if opening == "[" else "an object"
            raise ValueError(f"{'.'.join(map(str, above)) or 'the whole of it'} is not {kind}")
        items = self._items(parent)
        if same := next((item for item in items if item.key == key), None):
            return self._replacing(same.value, same.end, self._rendered(value, self._lead(same.start)))
        label = "" if isinstance(key, int) else f"{json.dumps(key)}: "
        if items:
            lead = self._lead(items[-1].start)
            return self._replacing(
                items[-1].end, items[-1].end, f",{lead}{label}{self._rendered(value, lead)}"
            )
        outer = self._lead(parent.start) if above else line_end_of(self.text)
        lead = outer + self._indent * (outer != " ")
        inside = self.text[parent.value + 1 : parent.end - 1]
        item = f"{lead}{label}{self._rendered(value, lead)}{inside if inside.strip() else outer}"
        return self._replacing(parent.value + 1, parent.end - 1, item)

    def without(self, path: Path) -> JsonText:
        """Removes a value, and the objects and lists above it that this leaves empty."""
        parent, gone = self._find(path[:-1]), self._find(path)
        if parent is None or gone is None:
            return self
        items = self._items(parent)
        start = len(self.text[: gone.start].rstrip())
        if len(items) == 1:
            after = self.text[gone.end : parent.end - 1].removeprefix(",")
            comments = self.text[parent.value + 1 : start] + after
            if len(path) > 1 and not comments.strip():
                return self.without(path[:-1])
            return self._replacing(parent.value + 1, parent.end - 1, comments if comments.strip() else "")
        if self._plain[start - 1] != self.text[start - 1]:
            start = gone.start  # The line break before it ends a comment.
        if gone == items[0]:
            comma = self._plain.index(",", gone.end)
            return self._replacing(start, comma + 1, self.text[gone.end : comma])
        comma = self._plain.rindex(",", 0, gone.start)
        return self._replacing(comma, gone.end, self.text[comma + 1 : start])

    @property
    def _indent(self) -> str:
        found = re.search(r'\n([ \t]+)"', self._plain)
        return found[1] if found else "  "

    def _lead(self, at: int) -> str:
        """What comes before an item that is laid out like the one at this place."""
        _, line_break, margin = self.text[:at].rpartition("\n")
        return line_end_of(self.text) + margin if line_break and not margin.strip() else " "

    def _rendered(self, value: object, lead: str) -> str:
        indent = None if lead == " " else self._indent
        return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", lead)

    def _replacing(self, start: int, end: int, text: str) -> JsonText:
        return JsonText(self.text[:start] + text + self.text[end:], comments=self._comments)

    def _find(self, path: Path) -> _Span | None:
        start = self._skip(0)
        span: _Span | None = _Span("", start, start, len(self._plain.rstrip()))
        for key in path:
            span = span and next((item for item in self._items(span) if item.key == key), None)
        return span

    def _items(self, parent: _Span) -> list[_Span]:
        opening, items = self._plain[parent.value], list[_Span]()
        at = self._skip(parent.value + 1)
        while opening in "[{" and at < parent.end - 1:
            key: str | int = len(items)
            value = at
            if opening == "{":
                key, after_key = _DECODER.raw_decode(self._plain, at)
                value = self._skip(self._skip(after_key) + 1)
            items.append(_Span(key, at, value, _DECODER.raw_decode(self._plain, value)[1]))
            at = self._skip(self._skip(items[-1].end) + 1)
        return items

    def _skip(self, at: int) -> int:
        return found.end() if (found := _SPACE.match(self._plain, at)) else at


def value_at(value: Any, path: Sequence[str]) -> Any:
    """The value under a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _blank_unless_string(found: re.Match[str]) -> str:
    return found[0] if found[0].startswith('"') else re.sub(r"[^\r\n]", " ", found[0])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"it has the key {key[:40]!r} twice")
        fields[key] = value
    return fields
