"""An agent of the OpenAI Agents SDK that uses the approved skills, and proposes new ones.

pip install . openai-agents
OPENAI_API_KEY=... python examples/openai_agents_sdk.py "Save how we deploy as a skill"
"""

import sys

from agents import Agent, Runner, function_tool, set_default_openai_api

from skilltrail import SkillManager, skill_tools

GUIDANCE = "Read a skill with skill_view when it fits the task."

set_default_openai_api("chat_completions")  # The API that other providers offer too.

with SkillManager(actor="agent:support") as manager:
    agent = Agent(
        name="Support",
        model="gpt-4o-mini",
        instructions=lambda run, agent: f"{GUIDANCE}\n\n{manager.to_prompt()}\n\n{run.context}",
        tools=[function_tool(tool) for tool in skill_tools(manager)],
    )
    manager.reload()  # Before each run.
    with manager.feedback() as feedback:  # What reviewers have said since the last run.
        print(Runner.run_sync(agent, sys.argv[1], context=feedback).final_output)
