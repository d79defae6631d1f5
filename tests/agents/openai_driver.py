"""A real agent of the OpenAI Agents SDK."""

import json

import agents
import agents.testing

from skilltrail.adapters.agents import openai_agents
from tests.agents.frameworks import SCRIPT, Driver, read_file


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
