"""What the integrations with agent frameworks share: a run, with its prompt, its tools and its uses."""

# No postponed annotations here: agent frameworks build each tool's schema from the real types.

import asyncio
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from functools import cached_property, lru_cache, wraps
from types import TracebackType
from typing import Self

from skilltrail.adapters.agents.answers import logging_failure
from skilltrail.adapters.agents.manager import SkillManager
from skilltrail.adapters.agents.run_uses import RUN_USES, TOOL, RunUses, bound
from skilltrail.adapters.agents.tool_backend import ToolBackend
from skilltrail.adapters.agents.tools import SkillTools, Tool, tools_of
from skilltrail.domain.errors import InvalidInputError, NotAllowedError
from skilltrail.domain.tree import DOCUMENT

GUIDANCE = "When one of these skills fits the task, read it with skill_view first, and follow it."
# Each agent and end user has a catalog. So many are kept between runs.
_MOST_BACKENDS = 64


class Integration:
    """Skills for the agents of one framework. Make it once, and give each run of an agent its own `run`.

    `agent` is the name in the history: by default the manager's own, if that is an agent's. `skills` limits
    the list in the prompt to some names and `@bundle`s. Without `propose`, the agent only reads skills: it
    has no `skill_manage`, and hears nothing of proposals.
    """

    def __init__(
        self,
        manager: SkillManager | None = None,
        agent: str | None = None,
        *,
        skills: Sequence[str] | None = None,
        propose: bool = True,
    ) -> None:
        self.manager = SkillManager() if manager is None else manager
        self.agent = agent
        self.selectors = skills
        self.propose = propose
        self.backend_of = lru_cache(_MOST_BACKENDS)(self._new_backend)
        self._current: ContextVar[SkillRun] = ContextVar("skill_run")
        tools = tools_of(ToolBackend(self.manager.repository, agent, self.manager.catalog))
        # Each calls its namesake in the current run.
        self.functions = [self._forwarding(it) for it in tools if propose or it is not tools.skill_manage]

    def run(self, run_id: str | None = None, *, user: str | None = None) -> "SkillRun":
        """The block to run the agent in, sync or async. `user` keeps an end user's proposals apart."""
        return SkillRun(self, self.agent, run_id, user)

    @property
    def current_run(self) -> "SkillRun":
        """The run whose block this is."""
        if run := self._current.get(None):
            return run
        raise InvalidInputError("Run the agent inside `with skills.run():`, so that its uses are recorded.")

    def activated(self, run: "SkillRun") -> AbstractContextManager[object]:
        """Makes a run the current one, for a block and the tasks and threads that start in it."""
        return bound(self._current, run)

    def _new_backend(self, agent: str | None, user: str | None) -> ToolBackend:
        repository, catalog = self.manager.repository, self.manager.catalog
        backend = ToolBackend(repository, agent, catalog)
        if user is None or not self.propose:
            return backend
        name = f"{backend.repository.actor.name}@{user}"
        backend = ToolBackend(repository, name, catalog, for_end_user=True)
        if backend.repository.actor.name != name:
            raise NotAllowedError(
                "This end user cannot be kept apart from the others, as the history would know them only as "
                f"{backend.repository.actor.name}. A token has one name: give each user a manager with their "
                "own token, or pass propose=False."
            )
        return backend

    def _forwarding(self, tool: Tool) -> Tool:
        @wraps(tool)
        def call(*arguments: object, **keywords: object) -> str:
            run = self.current_run
            with bound(RUN_USES, run.uses):
                same: Tool = getattr(run.tools, tool.__name__)
                return same(*arguments, **keywords)

        return call


class SkillRun:
    """One run of an agent. Each skill that it uses is recorded with its `id`, and then with its outcome.

    It has failed if the block raises or calls `fail`. With `async with`, the store is waited for in a thread.
    """

    def __init__(
        self, integration: Integration, agent: str | None, run_id: str | None, user: str | None
    ) -> None:
        if user is not None and not str(user).strip():
            raise InvalidInputError("An end user's id is empty; give one that is theirs alone.")
        self.id = run_id or f"run-{os.urandom(10).hex()}"
        # What people have said of the agent's proposals since it was last told.
        self.feedback = ""
        self._integration = integration
        self._agent, self._user = agent, None if user is None else str(user)
        self._succeeded = True
        self._listing: str | None = None
        self._unread, self._activation = ExitStack(), ExitStack()

    def fail(self) -> None:
        """Makes the outcome `failed` without raising."""
        self._succeeded = False

    @property
    def instructions(self) -> str:
        """What to add to the agent's own. The feedback comes last, so that the cached prefix holds."""
        return "\n\n".join(filter(None, (self.list_skills(), self.feedback)))

    @cached_property
    def tools(self) -> SkillTools:
        return tools_of(self._backend)

    def list_skills(self) -> str:
        """The skills, as they stood when the run began. The first call reloads."""
        if self._listing is None:
            manager = self._integration.manager
            manager.reload()
            self._backend = backend = self._integration.backend_of(self._agent, self._user)
            self.uses = RunUses(backend.repository, backend.current_catalog(), self.id)
            backend.manager.prompt_budget = manager.prompt_budget
            prompt = backend.manager.to_prompt(self._integration.selectors)
            self._listing = prompt and f"{GUIDANCE}\n\n{prompt}"
        return self._listing

    def note_call(self, tool: str, arguments: object, result: object) -> None:
        """Takes note of a call of one of the agent's own tools, which may have read a skill's file."""
        if self._may_have_read(tool, arguments):
            with logging_failure("A skill's use was not recorded."), bound(TOOL, tool):
                self.uses.add_files_read(arguments, str(result))

    async def anote_call(self, tool: str, arguments: object, result: object) -> None:
        """The same, to await."""
        if self._may_have_read(tool, arguments):
            await asyncio.to_thread(self.note_call, tool, arguments, result)

    def __enter__(self) -> Self:
        self._start()
        self._activation.enter_context(self._integration.activated(self))
        return self

    def __exit__(self, _: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._activation.close()
        self._finish(error, traceback)

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(self._start)
        self._activation.enter_context(self._integration.activated(self))
        return self

    async def __aexit__(
        self, _: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._activation.close()
        await asyncio.shield(asyncio.to_thread(self._finish, error, traceback))

    def _may_have_read(self, tool: str, arguments: object) -> bool:
        return tool not in ("skill_view", "skill_manage") and DOCUMENT in str(arguments)

    def _start(self) -> None:
        self.list_skills()
        if self._integration.propose:
            self.feedback = self._unread.enter_context(self._backend.manager.feedback())

    def _finish(self, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.uses.finish(succeeded=self._succeeded and error is None)
        self._unread.__exit__(None if error is None else type(error), error, traceback)
