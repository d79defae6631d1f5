"""Runs a learned skill: a bounded inner model loop that can reach only the skill's constituents.

`learned_tools` gives such skills as plain callable tools, for any framework, over the agent's own functions.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, NamedTuple, Protocol

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic_ai import Agent, ModelRetry, Tool, ToolOutput
from pydantic_ai.exceptions import AgentRunError, ToolFailed, UsageLimitExceeded
from pydantic_ai.models import Model
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RunUsage, UsageLimits
from pydantic_core import to_json
from typing_extensions import TypedDict

from skilltrail.adapters.agents.run_uses import TOOL, bound
from skilltrail.adapters.event_loop import wait_for
from skilltrail.adapters.model_choice import chosen_model
from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.learning.skills import LearnedSkill, tool_name
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.types import Learning

MAX_MODEL_REQUESTS = 20
MAX_TOOL_CALLS = 50

Arguments = dict[str, Any]
# Gets a tool's name and arguments. Only True lets the call go ahead.
Confirm = Callable[[str, Arguments], bool | Awaitable[bool]]


class SkillRequest(TypedDict):
    """A request to the skill."""

    request: Annotated[
        str, Field(description="What to do, with every name, id and value. The skill sees nothing else.")
    ]


REQUEST = TypeAdapter(SkillRequest)


class SkillResult(NamedTuple):
    """How a learned skill came out, with a text for the calling model."""

    succeeded: bool
    text: str


class Unconfirmed(Exception):  # noqa: N818 - it is a turn of events, not a fault
    """A call needs a person's word, and nobody can be asked from inside the skill."""


class Denied(Exception):  # noqa: N818
    """A person was asked about a call, and said no."""


class Constituents(Protocol):
    """The agent's own tools, however it holds them."""

    @property
    def definitions(self) -> Mapping[str, ToolDefinition]: ...

    async def call(self, name: str, arguments: Arguments, *, needs_confirmation: bool) -> object:
        """Raises Unconfirmed or Denied instead of making a call that lacks its confirmation."""


@dataclass
class Execution:
    """One call of a learned skill. `usage` fills as it runs."""

    learning: Learning
    agent: Actor
    constituents: Constituents
    model: Model | str
    run_id: str | None = None
    usage: RunUsage = field(default_factory=RunUsage)

    async def run(self, name: str, request: str) -> SkillResult:
        """Runs the skill. Raises SkillError if it may not run, and whatever a constituent raises."""
        start, at_hand = self.learning.start_use, self.constituents.definitions
        with bound(TOOL, tool_name(name)):
            use, succeeded = await asyncio.to_thread(start, self.agent, name, at_hand, self.run_id), False
        try:
            loop = _InnerLoop(use.skill, self.constituents, use.needs_confirmation)
            result = await loop.run(self.model, request, self.usage)
            succeeded = result.succeeded
            return result
        finally:
            await asyncio.to_thread(use.finish, succeeded)


class _GivingUp(BaseModel):
    """End with this, instead of a report, if the request could not be carried out."""

    reason: str


class _Step(NamedTuple):
    tool: str
    arguments: Arguments
    succeeded: bool
    result: object = None


class _InnerLoop:
    def __init__(self, skill: LearnedSkill, constituents: Constituents, asking: set[str]) -> None:
        self._skill = skill
        self._constituents = constituents
        self._asking = asking
        self._steps: list[_Step] = []

    async def run(self, model: Model | str, request: str, usage: RunUsage) -> SkillResult:
        agent: Agent[object, str | _GivingUp] = Agent(
            model,
            name=self._skill.tool_name,
            instructions=self._skill.prompt,
            tools=[self._proxy(name) for name in self._skill.constituents],
            output_type=[str, ToolOutput(_GivingUp, name="give_up_on_skill")],
        )
        limits = UsageLimits(request_limit=MAX_MODEL_REQUESTS, tool_calls_limit=MAX_TOOL_CALLS)
        try:
            output = (await agent.run(request, usage=usage, usage_limits=limits)).output
        except Unconfirmed as stop:
            # The agent's own call asks as it always has, and a person sees the real arguments.
            return self._stopped(f"{stop} Make that call yourself, then finish the task.", succeeded=True)
        except Denied as stop:
            return self._stopped(f"{stop} Do not try it again.")
        except UsageLimitExceeded:
            return self._stopped(f"It passed {MAX_MODEL_REQUESTS} model requests or {MAX_TOOL_CALLS} calls.")
        except AgentRunError as error:
            return self._stopped(f"Its model failed: {redact_text(str(error))[:300]}")
        if isinstance(output, _GivingUp):
            return self._stopped(output.reason)
        # A model may report success whatever happened, so the calls have the last word.
        last_tries = {step.tool: step.succeeded for step in self._steps}
        return SkillResult(True, output) if last_tries and all(last_tries.values()) else self._stopped(output)

    def _stopped(self, cause: str, *, succeeded: bool = False) -> SkillResult:
        """With the calls made, so that the caller can go on from there and does nothing twice."""
        made = to_json([step._asdict() for step in self._steps], serialize_unknown=True, bytes_mode="base64")
        text = f"{self._skill.tool_name} did not finish. {cause}\nCalls made so far: {made.decode()}"
        return SkillResult(succeeded, text)

    def _proxy(self, name: str) -> Tool[object]:
        async def call(**arguments: Any) -> object:
            return await self._call(name, arguments)

        definition = self._constituents.definitions[name]
        schema = definition.parameters_json_schema
        # One at a time, so that nothing runs on after a call that was not confirmed.
        return Tool.from_schema(call, name, definition.description, schema, sequential=True)

    async def _call(self, name: str, arguments: Arguments) -> object:
        try:
            result = await self._constituents.call(name, arguments, needs_confirmation=name in self._asking)
        except Unconfirmed:
            shown = to_json(arguments).decode()
            raise Unconfirmed(f"Its next call, {name} with {shown}, needs confirmation.") from None
        except Denied:
            raise Denied(f"A person denied its call of {name}.") from None
        except (ValidationError, ModelRetry, ToolFailed) as error:
            self._steps.append(_Step(name, arguments, False, str(error)))
            raise ToolFailed(str(error)) from error
        self._steps.append(_Step(name, arguments, True, result))
        return result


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
