"""A learned proposal: a pattern, its evidence, its words, and what approving it would allow."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import NamedTuple

import orjson

from skilltrail.domain.errors import ConflictError, InvalidInputError
from skilltrail.domain.learning.drafts import Draft, show_tool, tool_name
from skilltrail.domain.learning.runs import Steps
from skilltrail.domain.learning.tallies import Evidence

UNKNOWN_PERMISSION = "unknown"


class Tool(NamedTuple):
    """A tool as its operator declared it. `permissions` is None if undeclared, and empty if it needs none."""

    name: str
    description: str = ""
    permissions: tuple[str, ...] | None = None
    destructive: bool = False
    needs_confirmation: bool = False


class Candidate(NamedTuple):
    """`tools` holds each constituent once, in order of first use, as declared when it was proposed."""

    id: str
    agent: str
    draft: Draft
    steps: Steps
    tools: tuple[Tool, ...]
    evidence: Evidence

    @property
    def constituents(self) -> tuple[str, ...]:
        return tuple(tool.name for tool in self.tools)

    @property
    def unknown_tools(self) -> tuple[str, ...]:
        return tuple(tool.name for tool in self.tools if tool.permissions is None)

    @property
    def required_permissions(self) -> tuple[str, ...]:
        """The union over the constituents, with "unknown" for those that nobody declared."""
        declared = {permission for tool in self.tools for permission in tool.permissions or ()}
        return tuple(sorted(declared | {UNKNOWN_PERMISSION} if self.unknown_tools else declared))

    @property
    def is_destructive(self) -> bool:
        return any(tool.destructive or tool.permissions is None for tool in self.tools)

    @property
    def needs_confirmation(self) -> bool:
        return any(tool.needs_confirmation for tool in self.tools)

    def check_tools_exist(self, available: Container[str]) -> None:
        """Raises ConflictError if the agent has lost a constituent, which rules out approval."""
        if gone := [show_tool(name) for name in self.constituents if name not in available]:
            raise ConflictError(
                f"{self.draft.name} needs {', '.join(gone)}, which the agent no longer has: "
                f"give it back, or run `skilltrail reject {self.id}`."
            )

    def to_json(self) -> bytes:
        """The stored form, which is also what programs are shown."""
        return orjson.dumps(
            {
                "id": self.id,
                "agent": self.agent,
                "name": self.draft.name,
                "tool_name": tool_name(self.draft.name),
                "description": self.draft.description,
                "proposed_system_prompt": self.draft.prompt,
                "steps": self.steps,
                "constituents": self.constituents,
                "tools": [tool._asdict() for tool in self.tools],
                "unknown_tools": self.unknown_tools,
                "required_permissions": self.required_permissions,
                "is_destructive": self.is_destructive,
                "needs_confirmation": self.needs_confirmation,
                "evidence": {
                    "trajectories": self.evidence.runs,
                    "success_rate": self.evidence.success_rate,
                    **self.evidence._asdict(),
                },
            }
        )

    @classmethod
    def from_json(cls, data: bytes | str) -> Candidate:
        """Reads what `to_json` wrote. Permissions and flags are worked out again from the tools."""
        try:
            fields = orjson.loads(data)
            seen = fields["evidence"]
            return cls(
                fields["id"],
                fields["agent"],
                Draft(fields["name"], fields["description"], fields["proposed_system_prompt"]),
                tuple(fields["steps"]),
                tuple(_frozen(Tool(**tool)) for tool in fields["tools"]),
                Evidence(seen["runs"], seen["successes"], seen["calls_saved"], tuple(seen["samples"])),
            )
        except (ValueError, KeyError, TypeError) as error:
            raise InvalidInputError(
                f"This is not a candidate as Skilltrail writes it ({error!r})."
            ) from error


def constituent_tools(steps: Steps, declared: Iterable[Tool]) -> tuple[Tool, ...]:
    """A candidate's `tools`. One that is missing from `declared` has unknown permissions."""
    by_name = {tool.name: tool for tool in declared}
    return tuple(_frozen(by_name.get(name, Tool(name))) for name in dict.fromkeys(steps))


def _frozen(tool: Tool) -> Tool:
    return tool if tool.permissions is None else tool._replace(permissions=tuple(tool.permissions))
