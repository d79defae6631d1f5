"""Learned skills as plain callable tools, for any framework, over the agent's own Python functions."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic_ai import Tool
from pydantic_ai.models import Model

from skilltrail.adapters.learning.executor import REQUEST, Arguments, Denied, Execution, Unconfirmed
from skilltrail.adapters.learning.models import chosen_model, wait_for
from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.learning.skills import LearnedSkill

if TYPE_CHECKING:
    from skilltrail.types import Learning

# Gets a tool's name and arguments. Only True lets the call go ahead.
Confirm = Callable[[str, Arguments], bool | Awaitable[bool]]


class Functions:
    """An agent's Python functions, as the constituents of its learned skills."""

    def __init__(self, functions: Iterable[Callable[..., object]], confirm: Confirm | None) -> None:
        given = list(functions) if isinstance(functions, Iterable) else None
        if given is None or not all(map(callable, given)):
            raise InvalidInputError("An agent's tools are given as a list of functions.")
        tools = (Tool[object](function, takes_ctx=False) for function in given)
        self._tools = {tool.name: tool for tool in tools}
        self._confirm = confirm
        self.definitions = {name: tool.tool_def for name, tool in self._tools.items()}

    async def call(self, name: str, arguments: Arguments, *, needs_confirmation: bool) -> object:
        schema = self._tools[name].function_schema
        checked = schema.validator.validate_python(arguments)
        if needs_confirmation:
            if self._confirm is None:
                raise Unconfirmed
            answer = self._confirm(name, arguments)
            if (await answer if inspect.isawaitable(answer) else answer) is not True:
                raise Denied
        return await schema.call(checked, None)  # type: ignore[arg-type]  # No function takes a context.


class LearnedTool:
    """A function of one text, `request`, that returns text. `parameters` is its JSON Schema."""

    def __init__(self, skill: LearnedSkill, start: Callable[[], Execution]) -> None:
        self._start = start
        self._skill = skill.name
        self.name = self.__name__ = skill.tool_name
        self.description = self.__doc__ = skill.description
        self.parameters: dict[str, Any] = REQUEST.json_schema()

    def __call__(self, request: str) -> str:
        return wait_for(self.run(request))

    async def run(self, request: str) -> str:
        """The same call, to await. A skill that fails, or may no longer run, says so in its text."""
        try:
            return (await self._start().run(self._skill, request)).text
        except SkillError as error:
            return str(error)


def learned_tools(
    learning: Learning,
    agent: Actor,
    functions: Iterable[Callable[..., object]],
    model: Model | str | None,
    confirm: Confirm | None,
) -> list[LearnedTool]:
    """The agent's learned skills that may run with these functions."""
    if (model := chosen_model(model)) is None:
        raise InvalidInputError("A learned skill needs a model; pass model=, or set SKILLTRAIL_MODEL.")
    own = Functions(functions, confirm)
    start = partial(Execution, learning, agent, own, model)
    return [LearnedTool(skill, start) for skill in learning.runnable_skills(agent, own.definitions).values()]
