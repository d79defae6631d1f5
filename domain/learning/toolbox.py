"""An agent's tools and permissions, as its operator declared them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import orjson

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.learning.runs import check_tool_name
from skilltrail.domain.secrets.redaction import redact_text

UNKNOWN_PERMISSION = "unknown"
MAX_DESCRIPTION_LENGTH = 300


class Tool(NamedTuple):
    """A tool of an agent. `permissions` is None if nobody declared them, and empty if the tool needs none."""

    name: str
    description: str = ""
    permissions: tuple[str, ...] | None = None
    destructive: bool = False
    needs_confirmation: bool = False


class Toolbox(NamedTuple):
    """An agent's tools, and the permissions that it is granted.

    None means not stated: then the agent may have any tool, or is granted whatever its tools need.
    """

    tools: Mapping[str, Tool] | None = None
    granted: tuple[str, ...] | None = None

    def has(self, name: str) -> bool:
        """Whether the agent has the tool. One that declared none may have any."""
        return self.tools is None or name in self.tools

    def tool(self, name: str) -> Tool:
        """The tool as it was declared, or else a bare one of that name."""
        return (self.tools or {}).get(name, Tool(name))

    def permissions_for(self, names: Iterable[str]) -> tuple[str, ...]:
        """The union over these tools, with "unknown" for those that nobody declared."""
        declared = (self.tool(name).permissions for name in names)
        needs = ((UNKNOWN_PERMISSION,) if permissions is None else permissions for permissions in declared)
        return tuple(sorted({permission for permissions in needs for permission in permissions}))

    def to_json(self) -> str:
        """The form in which it is stored."""
        tools = [tool._asdict() for _, tool in sorted((self.tools or {}).items())]
        return orjson.dumps({"tools": tools, "granted": self.granted}).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Toolbox:
        """Reads what `to_json` wrote."""
        try:
            fields = orjson.loads(text)
            return toolbox_of(fields["tools"], fields["granted"])
        except (ValueError, KeyError, TypeError) as error:
            raise InvalidInputError("The declared tools cannot be read; declare them again.") from error


def toolbox_of(tools: object, granted: object = None) -> Toolbox:
    """Checks a declaration: a list of tools, each a name, a `Tool`, or a mapping of its fields."""
    if isinstance(tools, str | bytes | Mapping) or not isinstance(tools, Iterable):
        raise InvalidInputError("The tools must be a list, such as [{'name': 'fetch', 'permissions': []}].")
    return Toolbox({tool.name: tool for tool in map(_tool, tools)}, _permissions(granted))


def _tool(given: object) -> Tool:
    fields = given._asdict() if isinstance(given, Tool) else given
    if not isinstance(fields, Mapping):
        fields = {"name": given}
    if unknown := [key for key in fields if key not in Tool._fields]:
        # A misspelt `destructive` must not pass for a harmless tool.
        raise InvalidInputError(f"A tool has no field {unknown[0]!r:.40}; use {', '.join(Tool._fields)}.")
    name, description = check_tool_name(fields.get("name")), fields.get("description") or ""
    destructive, asks = fields.get("destructive", False), fields.get("needs_confirmation", False)
    if not (isinstance(description, str) and isinstance(destructive, bool) and isinstance(asks, bool)):
        raise InvalidInputError(f"Give {name} text as its description, and true or false as its flags.")
    return Tool(name, description, _permissions(fields.get("permissions")), destructive, asks)


def summarised(toolbox: Toolbox) -> Toolbox:
    """The toolbox with each description cut to one short line, which redacting its JSON leaves intact."""
    tools = {
        name: tool._replace(description=_summary(tool.description))
        for name, tool in (toolbox.tools or {}).items()
    }
    return toolbox._replace(tools=tools)


def _summary(description: str) -> str:
    line = " ".join(redact_text(description).split())[:MAX_DESCRIPTION_LENGTH]
    encoded = orjson.dumps({"description": line, "permissions": None}).decode()
    return line if redact_text(encoded) == encoded else ""


def _permissions(given: object) -> tuple[str, ...] | None:
    if given is None:
        return None
    if isinstance(given, list | tuple | set | frozenset) and all(
        isinstance(name, str) and re.fullmatch(r"[\w.:/*-]{1,100}", name) for name in given
    ):
        return tuple(sorted(set(given)))
    raise InvalidInputError("Permissions are a list of single words, such as ['network', 'repo:write'].")
