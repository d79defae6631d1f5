"""What Skilltrail puts in a harness's settings files, and how it takes that out again."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Mapping, Sequence
from difflib import ndiff
from typing import Any, Literal, NamedTuple

import tomlkit

from skilltrail.adapters.harnesses.json_text import JsonText, value_at
from skilltrail.adapters.harnesses.launcher import FOLDER
from skilltrail.domain.text.document import line_end_of

Syntax = Literal["json", "json with comments", "toml"]


class McpServer(NamedTuple):
    """An MCP server's entry. Fields that the user has added to it are kept."""

    path: tuple[str, ...]
    value: Mapping[str, Any]


class ListItem(NamedTuple):
    """An item of the list at `path`."""

    path: tuple[str, ...]
    value: object
    # Knows the item again when an earlier connection, from another installation or store, wrote it.
    is_ours: Callable[[Any], bool] | None = None
    # Whether it tells the harness to trust whichever server has our name.
    vouches: bool = False


Setting = McpServer | ListItem


class SettingsFile(NamedTuple):
    """A harness's file, and the settings that Skilltrail puts in it."""

    path: str
    syntax: Syntax
    settings: Sequence[Setting]


class EditedSettings(NamedTuple):
    """A settings file's new text, and what changed in it."""

    text: str
    changed: list[Setting]
    # Servers of our name that are the user's own, and are left as they are.
    theirs: list[McpServer]


class TomlText:
    """A TOML file, of which one table is changed and no other line. Raises ValueError if it is not TOML."""

    def __init__(self, text: str) -> None:
        self.text = text
        # Harnesses read it strictly, and so does tomllib.
        self.value = tomllib.loads(text)

    def with_value(self, path: Sequence[str], table: Mapping[str, Any]) -> TomlText:
        """The file with a table added or updated."""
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
        """The file with a table removed."""
        document = tomlkit.parse(self.text)
        del value_at(document, path[:-1])[path[-1]]
        # tomlkit also drops the comments below a table, which are about the next one.
        lines = ndiff(self.text.splitlines(keepends=True), document.as_string().splitlines(keepends=True))
        text = "".join(it[2:] for it in lines if it[0] in " +" or it[1:].lstrip().startswith("#"))
        # A table at the end goes with the line break that was put before it.
        return TomlText(text.removesuffix(line_end_of(text)) if self.text.startswith(text) else text)


def edit(file: SettingsFile, text: str, *, undo: bool) -> EditedSettings:
    """Puts our settings in, or takes them out. Raises ValueError if that cannot be done with certainty."""
    is_toml = file.syntax == "toml"
    start = text if is_toml or text.strip() else "{}\n"
    result = EditedSettings(start, [], [])
    for setting in file.settings:
        document = TomlText(result.text) if is_toml else JsonText(result.text, comments=file.syntax != "json")
        if isinstance(setting, McpServer) and file.syntax == "json" and not undo:
            _check_servers_are_nested(document.value, setting.path[0])
        if isinstance(setting, McpServer) and not _is_ours_or_free(value_at(document.value, setting.path)):
            result.theirs.append(setting)
        elif (after := _edited(document, setting, undo=undo)) != result.text:
            result = result._replace(text=after, changed=[*result.changed, setting])
    if not result.changed:
        return result._replace(text=text)
    return result._replace(text="") if result.text.strip() in ("", "{}") else result


def _check_servers_are_nested(document: object, key: str) -> None:
    """Copilot also reads servers from the top of a file, but only for as long as it lacks that key."""
    values = document.values() if isinstance(document, dict) and key not in document else ()
    if any(isinstance(value, dict) and value.keys() & {"command", "url"} for value in values):
        raise ValueError(f"its servers are not under {key}")


def _is_ours_or_free(server: object) -> bool:
    match server:
        case None | {"args": [_, "-m", "skilltrail", *_]}:  # Older settings name Python itself.
            return True
        case {"args": [_, str(script), *_]}:
            return FOLDER in script
    return False


def _edited(document: JsonText | TomlText, setting: Setting, *, undo: bool) -> str:
    present = value_at(document.value, setting.path)
    if isinstance(setting, McpServer):
        if undo:
            return document.text if present is None else document.without(setting.path).text
        merged = _merged(present or {}, setting.value)
        return document.text if merged == present else document.with_value(setting.path, merged).text
    assert isinstance(document, JsonText)
    items = present if isinstance(present, list) else []
    ours = [
        at for at, it in enumerate(items) if it == setting.value or (setting.is_ours and setting.is_ours(it))
    ]
    if undo:
        for at in reversed(ours):
            document = document.without((*setting.path, at))
    elif setting.value not in items:
        document = document.with_value((*setting.path, ours[0] if ours else len(items)), setting.value)
    return document.text


def _merged(present: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**present, **ours}
    if isinstance(present.get("env"), dict):
        merged["env"] = {**ours.get("env", {}), **present["env"]}
    # The user may have narrowed what the agent can call.
    return merged | ({"tools": present["tools"]} if "tools" in present else {})
