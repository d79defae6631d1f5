"""The learning side of a manager. Each method imports what it needs, so unused learning costs nothing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from skilltrail.adapters.agents.answers import Answer, answering, log_failure
from skilltrail.adapters.agents.reading import ReadingManager
from skilltrail.adapters.extras import needs_extra
from skilltrail.domain.actors import Actor, agent_named
from skilltrail.domain.defaults import AUTO_PROPOSE_THRESHOLD, MIN_RUNS, UNUSED_DAYS
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.results import Outcome

if TYPE_CHECKING:
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models import Model

    from skilltrail.adapters.learning.background import Background
    from skilltrail.adapters.learning.functions import Confirm, LearnedTool
    from skilltrail.adapters.learning.recording import Recording
    from skilltrail.service.learning.observing import Observer


class LearningManager(ReadingManager):
    """An agent is named with or without `agent:`. A call that returns a list logs a refusal, and is empty."""

    # Whether integrations observe the agent's runs.
    learning = False
    auto_propose_threshold = AUTO_PROPOSE_THRESHOLD
    # Drafts candidates. None: SKILLTRAIL_MODEL, if that is set.
    learning_model: Model | str | None = None
    _drafting: Background | None = None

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
            actor, run = _agent(agent), self._observer.run_of(calls, succeeded, task, run_id)
            if run_id is not None and self._observer.has_seen(actor, run.id):
                return {"success": True, "status": "unchanged", "run_id": run.id}
            is_due = self._observer.observe(actor, run, self.auto_propose_threshold)
        except Exception as error:
            return {"success": False, "error": log_failure("A run was not observed.", error)}
        if is_due:
            self._wake(agent)
        return {"success": True, "status": "observed", "run_id": run.id}

    @contextmanager
    def observing(self, agent: str, *, task: str | None = None) -> Iterator[Recording]:
        """Observes the block as one run, which has failed if the block raises."""
        from skilltrail.adapters.learning.recording import Recording

        run = Recording()
        try:
            yield run
        except BaseException:
            run.succeeded = False
            raise
        finally:
            self.observe(agent, run.calls, succeeded=run.succeeded, task=task)

    def learn(self, agent: str, *, min_runs: int = MIN_RUNS) -> list[Answer]:
        """Mines now for what recurs in `min_runs` runs, and returns the agent's `candidates`."""
        self._finish_drafting()
        self._learn(agent, min_runs)
        return self.candidates(agent)

    def candidates(self, agent: str | None = None) -> list[Answer]:
        """The pending ones, best first. It waits for any that a model is drafting."""
        from skilltrail.service.learning.candidates import list_candidates
        from skilltrail.service.previews import note_shown

        self._finish_drafting()
        try:
            scope = None if agent is None else _agent(agent).name
            candidates = list_candidates(self.repository, scope)
            for proposal in self.repository.pending():
                if any(it.id == proposal.id for it in candidates):
                    note_shown(self.repository, proposal)
            return [candidate.as_dict() for candidate in candidates]
        except SkillError as error:
            log_failure("The candidates cannot be listed.", error)
            return []

    @answering
    def approve_candidate(self, id: str, *, prompt: str, reason: str | None = None) -> Answer:
        """Approves with your own inner prompt. To approve a candidate as it is, call `approve`."""

        return _answer(self.repository.learning.approve_with_prompt(id, prompt, reason=reason))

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
        from skilltrail.domain.learning.toolbox import toolbox_of

        self.repository.learning.declare_tools(_agent(agent), toolbox_of(tools, granted))
        return {"success": True}

    @answering
    def share_skill(self, name: str, agent: str, *, reason: str | None = None) -> Answer:
        """Proposes that another agent get a learned skill."""

        return _answer(self.repository.learning.share(name, _agent(agent), reason=reason))

    def learned_tools(
        self,
        agent: str,
        functions: Iterable[Callable[..., object]],
        *,
        model: Model | str | None = None,
        confirm: Confirm | None = None,
    ) -> list[LearnedTool]:
        """The agent's learned skills that may run with these functions, which are its ordinary tools.

        Raises MissingExtraError without the `llm` extra.
        """
        from skilltrail.adapters.learning.models import chosen_model

        with needs_extra("llm"):
            from skilltrail.adapters.learning.executor import Execution
            from skilltrail.adapters.learning.functions import Functions, LearnedTool
        try:
            if (model := chosen_model(model or self.learning_model)) is None:
                raise InvalidInputError(
                    "A learned skill needs a model; pass model=, or set SKILLTRAIL_MODEL."
                )
            actor, own = _agent(agent), Functions(functions, confirm)
            runnable = self.repository.learning.runnable_skills(actor, own.definitions)
            return [
                LearnedTool(it, partial(Execution, self.repository, actor, own, model))
                for it in runnable.values()
            ]
        except Exception as error:  # What describes a function to a model can raise anything.
            log_failure("No learned skill is offered.", error)
            return []

    def learning_capability(self, agent: str | None = None) -> AbstractCapability[Any]:
        """For a pydantic-ai agent: declares its tools, observes its runs and offers its learned skills."""
        with needs_extra("llm"):
            from skilltrail.adapters.learning.capability import LearningCapability
        return LearningCapability(self, agent)

    def curate(self, *, unused_days: float = UNUSED_DAYS) -> list[Answer]:
        """Proposes rollbacks and archiving, and returns those proposals."""
        from skilltrail.service.learning.curator import curate

        try:
            return [one.as_dict() for one in curate(self.repository, unused_days)]
        except SkillError as error:
            log_failure("Nothing was curated.", error)
            return []

    @cached_property
    def _observer(self) -> Observer:
        from skilltrail.service.learning.observing import Observer

        return Observer(self.repository)

    def _wake(self, agent: str) -> None:
        from skilltrail.adapters.learning.models import chosen_model

        learn = partial(self._learn, agent, self.auto_propose_threshold)
        if chosen_model(self.learning_model):
            with suppress(RuntimeError):  # The process is ending, or has no thread to spare.
                from skilltrail.adapters.learning.background import Background

                self._drafting = self._drafting or Background()
                return self._drafting.start(agent, learn)
        return learn()

    def _finish_drafting(self) -> None:
        if self._drafting:
            self._drafting.wait()

    def _learn(self, agent: str, min_runs: int) -> None:
        from skilltrail.adapters.learning.models import author_for
        from skilltrail.service.learning.proposer import learn

        try:
            learn(self.repository, _agent(agent), author_for(self.learning_model), min_runs)
        except Exception as error:
            log_failure("No candidate was proposed.", error)


def _agent(name: object) -> Actor:
    if not isinstance(name, str) or not name.removeprefix("agent:").strip():
        raise InvalidInputError("An agent is named by text, such as 'reviewer'.")
    return agent_named(name)


def _answer(outcome: Outcome) -> Answer:
    answer = {"success": True, "skill": outcome.name, "status": outcome.status, "id": outcome.id}
    return answer | {"note": outcome.note} if outcome.note else answer
