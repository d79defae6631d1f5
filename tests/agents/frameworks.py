"""A real agent of each framework, with that framework's own fake model, behind one face."""

from contextvars import ContextVar
from pathlib import Path

import pydantic_ai
from pydantic_ai.models.function import FunctionModel

from skilltrail.adapters.agents.pydantic_ai import Skills

SCRIPT = ContextVar("script")


class Script:
    """One run's steps: a call is a name and its arguments, and a function is called instead."""

    def __init__(self, steps):
        self.steps, self.instructions, self.results, self.run_id = list(steps), "", [], None

    def next_call(self, instructions, results):
        self.instructions, self.results = instructions or "", results
        while self.steps and callable(self.steps[0]):
            self.steps.pop(0)()
        return self.steps.pop(0) if self.steps else None


def read_file(file_path: str) -> str:
    """Reads a file."""
    return Path(file_path).read_text() if Path(file_path).exists() else "No such file."


class Driver:
    async def run(self, *steps, user=None):
        SCRIPT.set(script := Script(steps))
        await self.start(script, user)
        return script


class PydanticAi(Driver):
    def __init__(self, manager, **options):
        self.shared, self.apart = (
            pydantic_ai.Agent(FunctionModel(self.reply), tools=[read_file], capabilities=[skills])
            for skills in (
                Skills(manager, "bot", **options),
                Skills(manager, "bot", user=lambda ctx: ctx.deps, **options),
            )
        )

    async def reply(self, messages, info):
        results = [
            it.content for message in messages for it in message.parts if it.part_kind == "tool-return"
        ]
        SCRIPT.get().run_id = messages[-1].run_id
        call = SCRIPT.get().next_call(info.instructions, results)
        part = pydantic_ai.ToolCallPart(*call) if call else pydantic_ai.TextPart("Done.")
        return pydantic_ai.ModelResponse(parts=[part])

    async def start(self, script, user):
        await (self.shared if user is None else self.apart).run("Go.", deps=user)
