"""Changing one value in a TOML file, so that its layout and comments survive."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping, Sequence
from difflib import ndiff
from typing import Any

import tomlkit

from skilltrail.adapters.harnesses.json_text import value_at
from skilltrail.domain.text.document import line_end_of


class TomlText:
    """A TOML file, of which one value is changed and no other line. Raises ValueError if it is not TOML."""

    def __init__(self, text: str) -> None:
        self.text = text
        # Harnesses read it strictly, and so does tomllib.
        self.value = tomllib.loads(text)

    def with_value(self, path: Sequence[str], value: Any) -> TomlText:
        """The file with a table added or updated, or with a new value at its top."""
        if len(path) > 1:
            return self._with_table(path, value)
        return TomlText(tomlkit.dumps({path[0]: value}).replace("\n", line_end_of(self.text)) + self.text)

    def _with_table(self, path: Sequence[str], table: Mapping[str, Any]) -> TomlText:
        (parent, name), end = path, line_end_of(self.text)
        if not isinstance(self.value.get(parent, {}), dict):
            raise ValueError(f"{parent} is not a table")
        if (present := value_at(self.value, path)) is None:
            added = tomlkit.dumps({parent: {name: table}}).replace("\n", end)
            return TomlText(self.text + end * bool(self.text) + added)
        document = tomlkit.parse(self.text)
        value_at(document, path).update({key: it for key, it in table.items() if present.get(key) != it})
        return TomlText(document.as_string())

    def without(self, path: Sequence[str]) -> TomlText:
        """The file with a table or a value removed."""
        document = tomlkit.parse(self.text)
        del value_at(document, path[:-1])[path[-1]]
        # tomlkit also drops the comments below a table, which are about the next one.
        lines = ndiff(self.text.splitlines(keepends=True), document.as_string().splitlines(keepends=True))
        text = "".join(it[2:] for it in lines if it[0] in " +" or it[1:].lstrip().startswith("#"))
        # A table at the end goes with the line break that was put before it.
        return TomlText(text.removesuffix(line_end_of(text)) if self.text.startswith(text) else text)
