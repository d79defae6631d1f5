"""The part of SkillManager that observes runs, and turns what recurs in them into skills."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from skilltrail import adapters
from skilltrail.adapters.agents.answers import (
    Answer,
    answering,
    log_failure,
    logging_failure,
    or_else,
    with_status,
)
from skilltrail.adapters.agents.arguments import agent_in
from skilltrail.adapters.extras import needs_extra
from skilltrail.domain import defaults
from skilltrail.domain.errors import SkillError

if TYPE_CHECKING:
    # What an agent's start does not need is imported on first use: see `lazy.py`.
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models import Model

    import skilltrail.adapters.learning.capability
    import skilltrail.adapters.learning.models  # noqa: F401
    from skilltrail.adapters.learning.executor import Confirm, LearnedTool
    from skilltrail.adapters.learning.recording import Recording
    from skilltrail.adapters.learning.work_queue import WorkQueue
    from skilltrail.repository import SkillRepository
    from skilltrail.types import Learning


class LearningCalls:
    """SkillManager's calls of the learning loop. An agent is named with or without `agent:`."""

    repository: SkillRepository
    auto_propose_threshold: int
    learning_model: Model | str | None
    _drafting: WorkQueue | None = None

    def observe(
        self,
        agent: str,
        calls: Iterable[Mapping[str, object]],
        *,
        succeeded: bool = True,
        task: str | None = None,
        run_id: str | None = None,
    ) -> Answer:
        """Records a run, once for each `run_id`, and proposes candidates when that is due. Never raises.

        A call is `{tool, input, succeeded, duration_ms, turn}`, of which only `tool` is required.
        """
        try:
            actor, observer = agent_in(agent), self._loop.observer
            run = observer.run_of(calls, succeeded, task, run_id)
            if run_id is not None and observer.has_seen(actor, run.id):
                return {"success": True, "status": "unchanged", "run_id": run.id}
            is_due = observer.observe(actor, run, self.auto_propose_threshold)
        except Exception as error:
            return {"success": False, "error": log_failure("A run was not observed.", error)}
        if is_due:
            self._start_learning(agent)
        return {"success": True, "status": "observed", "run_id": run.id}

    @contextmanager
    def observing(self, agent: str, *, task: str | None = None) -> Iterator[Recording]:
        """Observes the block as one run, which has failed if the block raises."""
        run = adapters.learning.recording.Recording()
        try:
            yield run
        except BaseException:
            run.succeeded = False
            raise
        finally:
            self.observe(agent, run.calls, succeeded=run.succeeded, task=task)

    def learn(self, agent: str, *, min_runs: int = defaults.MIN_RUNS) -> list[Answer]:
        """Mines now for what recurs in `min_runs` runs, and returns the agent's `candidates`."""
        self._finish_drafting()
        self._learn(agent, min_runs)
        return self.candidates(agent)

    @or_else(list[Answer], "The candidates cannot be listed.", SkillError)
    def candidates(self, agent: str | None = None) -> list[Answer]:
        """The pending candidates, best first. It waits for any that a model is drafting."""
        self._finish_drafting()
        return [it.as_dict() for it in self._loop.candidates(None if agent is None else agent_in(agent))]

    @answering
    def approve_candidate(self, id: str, *, prompt: str, reason: str | None = None) -> Answer:
        """Approves with your own inner prompt. To approve a candidate as it is, call `approve`."""
        return with_status(self._loop.approve_with_prompt(id, prompt, reason=reason))

    @answering
    def declare_tools(
        self,
        agent: str,
        tools: Iterable[Mapping[str, object] | str],
        *,
        granted: Collection[str] | None = None,
    ) -> Answer:
        """States all the tools that an agent has now, and the permissions that it is granted (None: any).

        A tool is `{name, description, permissions, destructive, needs_confirmation}`, or just a name.
        """
        self._loop.declare_tools(agent_in(agent), tools, granted)
        return {"success": True}

    @answering
    def share_skill(self, name: str, agent: str, *, reason: str | None = None) -> Answer:
        """Proposes that another agent get a learned skill."""
        return with_status(self._loop.share(name, agent_in(agent), reason=reason))

    def learned_tools(
        self,
        agent: str,
        functions: Iterable[Callable[..., object]],
        *,
        model: Model | str | None = None,
        confirm: Confirm | None = None,
    ) -> list[LearnedTool]:
        """The learned skills that may run with the agent's ordinary tools. Raises without the `llm` extra."""
        with needs_extra("llm"):
            tools_for = adapters.learning.executor.learned_tools
        try:
            return tools_for(self._loop, agent_in(agent), functions, model or self.learning_model, confirm)
        except Exception as error:  # What describes a function to a model can raise anything.
            log_failure("No learned skill is offered.", error)
            return []

    def learning_capability(self, agent: str | None = None) -> AbstractCapability[Any]:
        """For a pydantic-ai agent: declares its tools, observes its runs and offers its learned skills."""
        with needs_extra("llm"):
            return adapters.learning.capability.LearningCapability(self.repository, self.observe, agent)

    @or_else(list[Answer], "Nothing was curated.", SkillError)
    def curate(self, *, unused_days: float = defaults.UNUSED_DAYS) -> list[Answer]:
        """Proposes rollbacks and archiving, and returns those proposals."""
        return [suggestion.as_dict() for suggestion in self._loop.curate(unused_days=unused_days)]

    @cached_property
    def _loop(self) -> Learning:
        return self.repository.learning

    def _start_learning(self, agent: str) -> None:
        learn = partial(self._learn, agent, self.auto_propose_threshold)
        if adapters.model_choice.chosen_model(self.learning_model):
            with suppress(RuntimeError):  # The process is ending, or has no thread to spare.
                self._drafting = self._drafting or adapters.learning.work_queue.WorkQueue()
                self._drafting.start(agent, learn)
                return
        learn()

    def _finish_drafting(self) -> None:
        if self._drafting:
            self._drafting.wait()

    def _learn(self, agent: str, min_runs: int) -> None:
        with logging_failure("No candidate was proposed."):
            self._loop.learn(
                agent_in(agent), adapters.learning.models.author_for(self.learning_model), min_runs
            )
