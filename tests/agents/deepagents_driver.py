"""A real agent of deepagents."""

import os

from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from skilltrail.adapters.agents import deepagents
from tests.agents.frameworks import SCRIPT, Driver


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
