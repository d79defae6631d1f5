"""Adding and removing one table of a TOML file as text, so that its layout and comments survive."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

from skilltrail.adapters.harnesses.json_text import value_at
from skilltrail.domain.text.document import line_end_of


class TomlText:
    """Raises ValueError for text that is not TOML, and where parsing shows that more would change."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.value = tomllib.loads(text)

    def with_value(self, path: Sequence[str], table: Mapping[str, Any]) -> TomlText:
        rest = self.without(path).text
        lines = [
            f"[{'.'.join(path)}]",
            *(f"{key} = {_toml_value(value)}" for key, value in table.items()),
            "",
        ]
        end = line_end_of(rest)
        changed = TomlText(rest + end * bool(rest) + end.join(lines))
        return self._checked(changed, path, table)

    def without(self, path: Sequence[str]) -> TomlText:
        name = r"\s*\.\s*".join(f"[\"']?{key}[\"']?" for key in path)
        # From the line break before its header, through its subtables, to the next header.
        header = rf"[ \t]*\[\s*{name}(?:\.[^\]\n]*)?\s*\]"
        table = rf"(?:\r?\n|\A){header}.*(?:\n(?:{header}|(?![ \t]*\[)).*)*"
        return self._checked(TomlText(re.sub(table, _what_follows, self.text)), path, None)

    def _checked(self, changed: TomlText, path: Sequence[str], table: Mapping[str, Any] | None) -> TomlText:
        if value_at(changed.value, path) != table or _apart_from(changed.value, path) != _apart_from(
            self.value, path
        ):
            raise ValueError(f"{'.'.join(path)} is not written as a table of its own")
        return changed


def _what_follows(table: re.Match[str]) -> str:
    """The comments and blank lines after a table's last value belong to the next table."""
    lines = table[0].split("\n")
    last = max(at for at, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#"))
    following = "\n".join(lines[last + 1 :])
    return f"\n{following}" if following.strip() else following


def _apart_from(value: dict[str, Any], path: Sequence[str]) -> dict[str, Any]:
    first, *rest = path
    inner = _apart_from(value[first], rest) if rest and isinstance(value.get(first), dict) else None
    return {key: it for key, it in value.items() if key != first} | ({first: inner} if inner else {})


def _toml_value(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml_value(key)} = {_toml_value(it)}' for key, it in value.items())} }}"
    return json.dumps(value, ensure_ascii=False, default=str)
