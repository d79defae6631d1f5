"""One run of a pydantic-ai agent, as learning sees it. Nothing that goes wrong in here reaches the agent."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pydantic_ai.messages import ModelMessage
from pydantic_ai.tools import ToolDefinition

from skilltrail.adapters.agents.answers import log_failure
from skilltrail.adapters.learning.messages import last_exchange
from skilltrail.domain.actors import Actor
from skilltrail.domain.learning.skills import LearnedSkill
from skilltrail.domain.learning.toolbox import Tool, toolbox_of

if TYPE_CHECKING:
    from skilltrail.adapters.agents.learning import LearningManager


class AgentRun:
    def __init__(self, manager: LearningManager, agent: Actor) -> None:
        self.manager = manager
        self.agent = agent
        # The list that the run adds to, for when it ends without a result.
        self.messages: Sequence[ModelMessage] = ()
        self.durations: dict[str, float] = {}
        # All that the agent has had at any step.
        self.tools: dict[str, ToolDefinition] = {}
        self.offered: dict[str, LearnedSkill] = {}

    def equip(self, tools: Mapping[str, ToolDefinition]) -> None:
        """At the start of the run, and again if it gains tools."""
        self.tools |= tools
        self.offered = {}
        with _logging_failure("No learned skill is offered in this run."):
            self._declare(all_known=False)
            self.offered = self.manager.repository.learning.runnable_skills(self.agent, self.tools)

    def finish(self, messages: Sequence[ModelMessage], run_id: str | None, *, succeeded: bool) -> None:
        if succeeded:
            with _logging_failure("The agent's tools were not declared."):
                self._declare(all_known=True)
        with _logging_failure("A run was not observed."):
            task, calls = last_exchange(messages, self.durations, {*self.tools, *self.offered})
            self.manager.observe(self.agent.name, calls, succeeded=succeeded, task=task, run_id=run_id)

    def _declare(self, *, all_known: bool) -> None:
        """A tool may appear only at a later step, so none counts as gone until the run is over."""
        learning = self.manager.repository.learning
        earlier = learning.last_declared(self.agent, self.tools)
        kept = () if all_known else (earlier.tools or {}).values()
        present = (_declaration(tool, earlier.tool(name)) for name, tool in self.tools.items())
        learning.declare_tools(self.agent, toolbox_of([*kept, *present], earlier.granted))


def _declaration(tool: ToolDefinition, known: Tool) -> Tool:
    """What a tool's metadata leaves unsaid stays as its operator last declared it."""
    stated = tool.metadata or {}
    hinted = bool(tool.annotations and tool.annotations.destructive)
    return Tool(
        tool.name,
        tool.description or "",
        stated.get("permissions", known.permissions),
        stated.get("destructive", known.destructive or hinted),
        tool.kind == "unapproved" or stated.get("needs_confirmation", known.needs_confirmation),
    )


@contextmanager
def _logging_failure(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_failure(consequence, error)
