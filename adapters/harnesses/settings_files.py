"""What Skilltrail puts in a harness's settings files."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

# A file of `lines` has one line for each ListItem.
Syntax = Literal["json", "json with comments", "toml", "lines"]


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


class Default(NamedTuple):
    """A value at the top of a file, which is set unless the user has set one."""

    path: tuple[str]
    value: int
    # The file is not valid without it, so it is taken out only when nothing else is left.
    is_required: bool = False


Setting = McpServer | ListItem | Default


class SettingsFile(NamedTuple):
    """A harness's file, and the settings that Skilltrail puts in it."""

    path: str
    syntax: Syntax
    settings: Sequence[Setting]
