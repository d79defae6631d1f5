"""A learned proposal: a skill, its evidence, and what approving it would allow."""

from typing import Any, NamedTuple

from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.domain.learning.skills import LearnedSkill
from skilltrail.domain.learning.tallies import Evidence
from skilltrail.domain.learning.toolbox import Tool, Toolbox


class Candidate(NamedTuple):
    """A learned skill that waits for a decision.

    `toolbox` and `evidence` are as they stand now, not as they stood when it was proposed.
    """

    id: str
    scope: str
    skill: LearnedSkill
    toolbox: Toolbox
    evidence: Evidence

    @property
    def agent(self) -> str:
        return self.scope.removeprefix(AGENT_PREFIX)

    @property
    def tools(self) -> tuple[Tool, ...]:
        return tuple(map(self.toolbox.tool, self.skill.constituents))

    @property
    def required_permissions(self) -> tuple[str, ...]:
        return self.toolbox.permissions_for(self.skill.constituents)

    @property
    def is_destructive(self) -> bool:
        return any(tool.destructive or tool.permissions is None for tool in self.tools)

    @property
    def needs_confirmation(self) -> bool:
        return any(tool.needs_confirmation for tool in self.tools)

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be approved, or None."""
        objection = self.skill.objection(self.toolbox)
        return objection and f"{objection}; mend that, or run `skilltrail reject {self.id}`."

    def as_dict(self) -> dict[str, Any]:
        """The candidate as `candidates()` gives it."""
        skill, evidence = self.skill, self.evidence
        return {
            "id": self.id,
            "agent": self.agent,
            "status": "pending",
            "name": skill.name,
            "tool_name": skill.tool_name,
            "description": skill.description,
            "proposed_system_prompt": skill.prompt,
            "steps": list(skill.steps),
            "constituents": list(skill.constituents),
            "unknown_tools": [tool.name for tool in self.tools if tool.permissions is None],
            "required_permissions": list(self.required_permissions),
            "is_destructive": self.is_destructive,
            "needs_confirmation": self.needs_confirmation,
            "obstacle": self.obstacle,
            "evidence": {
                "trajectories": evidence.runs,
                "success_rate": evidence.success_rate,
                **evidence._asdict(),
                "samples": list(evidence.samples),
            },
        }
