"""Putting Skilltrail's settings into a harness's file, and taking them out again."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from skilltrail.adapters.harnesses.json_text import JsonText, value_at
from skilltrail.adapters.harnesses.launcher import FOLDER
from skilltrail.adapters.harnesses.settings_files import Default, McpServer, Setting, SettingsFile
from skilltrail.adapters.harnesses.toml_text import TomlText
from skilltrail.domain.text.document import line_end_of


class EditedSettings(NamedTuple):
    """A settings file's new text, and what changed in it."""

    text: str
    changed: list[Setting]
    # Servers of our name that are the user's own, and are left as they are.
    theirs: list[McpServer]


def edit(file: SettingsFile, text: str, *, undo: bool) -> EditedSettings:
    """Puts our settings in, or takes them out. Raises ValueError if that cannot be done with certainty."""
    if file.syntax == "lines":
        return _edit_lines(file, text, undo=undo)
    is_toml = file.syntax == "toml"
    start = text if is_toml or text.strip() else "{}\n"
    result = EditedSettings(start, [], [])
    for setting in reversed(file.settings) if undo else file.settings:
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


def _edit_lines(file: SettingsFile, text: str, *, undo: bool) -> EditedSettings:
    lines = text.splitlines()
    changed = [it for it in file.settings if (it.value in lines) == undo]
    ours = [str(it.value) for it in changed]
    lines = [it for it in lines if it not in ours] if undo else lines + ours
    return EditedSettings("".join(it + line_end_of(text) for it in lines) if changed else text, changed, [])


def _check_servers_are_nested(document: object, key: str) -> None:
    """Copilot also reads servers from the top of a file, but only for as long as it lacks that key."""
    values = document.values() if isinstance(document, dict) and key not in document else ()
    if any(isinstance(value, dict) and value.keys() & {"command", "url"} for value in values):
        raise ValueError(f"its servers are not under {key}")


def _is_ours_or_free(server: object) -> bool:
    match server:
        case None | {"args": [_, "-m", "skilltrail", *_]}:  # Older settings name Python itself.
            return True
        case {"args": [_, str(script), *_]} | {"command": [_, _, str(script), *_]}:
            return FOLDER in script
    return False


def _edited(document: JsonText | TomlText, setting: Setting, *, undo: bool) -> str:
    present = value_at(document.value, setting.path)
    if isinstance(setting, McpServer):
        if undo:
            return document.text if present is None else document.without(setting.path).text
        merged = _merged(present or {}, setting.value)
        return document.text if merged == present else document.with_value(setting.path, merged).text
    if isinstance(setting, Default):
        if not undo:
            return document.with_value(setting.path, setting.value).text if present is None else document.text
        stays = present != setting.value or (setting.is_required and len(document.value) > 1)
        return document.text if stays else document.without(setting.path).text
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
    """How the server starts is ours to say. The user's tools, timeouts and variables win."""
    merged = {**ours, **present}
    for key, value in ours.items():
        if key in ("type", "command", "args", "env_vars"):
            merged[key] = value
        elif isinstance(value, dict) and isinstance(merged[key], dict):
            merged[key] = value | merged[key]
    return merged
