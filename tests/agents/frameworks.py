"""A real agent of each framework, with that framework's own fake model, behind one face."""

import json
import os
from contextvars import ContextVar
from pathlib import Path

import agents
import agents.testing
import pydantic_ai
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from pydantic_ai.models.function import FunctionModel

from skilltrail.adapters.agents import deepagents, openai_agents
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


class OpenAiAgents(Driver):
    def __init__(self, manager, **options):
        self.skills = openai_agents.OpenAISkills(manager, "bot", **options)
        model = agents.testing.ScriptedModel([agents.testing.ModelStep.respond(self.reply)] * 50)
        self.agent = self.skills.add_to(
            agents.Agent("Bot", model=model, tools=[agents.function_tool(read_file)])
        )

    def reply(self, request):
        results = [it["output"] for it in request.input if it.get("type") == "function_call_output"]
        if call := SCRIPT.get().next_call(request.system_instructions, results):
            return [
                agents.testing.function_call(call[0], json.dumps(call[1]), call_id=f"call-{len(results)}")
            ]
        return [agents.testing.assistant_message("Done.")]

    async def start(self, script, user):
        async with self.skills.run(user=user) as run:
            script.run_id = run.id
            await agents.Runner.run(self.agent, "Go.", run_config=agents.RunConfig(tracing_disabled=True))


def virtual(arguments):
    """deepagents takes no path that starts with a drive."""
    if "file_path" not in arguments:
        return arguments
    return {**arguments, "file_path": os.path.splitdrive(arguments["file_path"])[1].replace(os.sep, "/")}


class ScriptedChat(GenericFakeChatModel):
    def bind_tools(self, *_, **__):
        return self

    def _generate(self, messages, *arguments, **keywords):
        results = [it.text for it in messages if it.type == "tool"]
        call = SCRIPT.get().next_call("".join(it.text for it in messages if it.type == "system"), results)
        calls = [{"name": call[0], "args": virtual(call[1]), "id": f"call-{len(results)}"}] if call else []
        reply = GenericFakeChatModel(messages=iter([AIMessage("" if call else "Done.", tool_calls=calls)]))
        return reply._generate(messages, *arguments, **keywords)


class DeepAgents(Driver):
    def __init__(self, manager, root="/", **options):
        self.skills = deepagents.DeepAgentSkills(manager, "bot", **options)
        model, backend = ScriptedChat(messages=iter(())), FilesystemBackend(root)
        self.agent = create_deep_agent(model, backend=backend, middleware=[self.skills.middleware])

    async def start(self, script, user):
        async with self.skills.run(user=user) as run:
            script.run_id = run.id
            await self.agent.ainvoke({"messages": ["Go."]})
