"""An agent of the OpenAI Agents SDK that uses the approved skills, and proposes new ones.

pip install ".[openai-agents]"
OPENAI_API_KEY=... python examples/openai_agents_sdk.py "Save how we deploy as a skill"
"""

import sys

from agents import Agent, Runner, set_default_openai_api

from skilltrail import SkillManager
from skilltrail.adapters.agents.openai_agents import OpenAISkills

set_default_openai_api("chat_completions")  # The API that other providers offer too.

with SkillManager(actor="agent:support") as manager:
    skills = OpenAISkills(manager)
    agent = skills.add_to(Agent(name="Support", model="gpt-4o-mini"))
    with skills.run():
        print(Runner.run_sync(agent, sys.argv[1]).final_output)
