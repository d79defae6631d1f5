"""A PraisonAI agent that uses the approved skills, and proposes new ones.

pip install . praisonaiagents
OPENAI_API_KEY=... python examples/praisonai_agent.py "Save how we deploy as a skill"
"""

import sys

from praisonaiagents import Agent

from skilltrail import SkillManager, skill_tools

GUIDANCE = "Read a skill with skill_view when it fits the task."

with SkillManager(actor="agent:support") as manager, manager.feedback() as feedback:
    manager.discover()  # Also finds the skills in .praisonai/skills.
    agent = Agent(
        name="Support",
        llm="gpt-4o-mini",
        instructions=f"{GUIDANCE}\n\n{manager.to_prompt()}\n\n{feedback}",
        tools=skill_tools(manager),
    )
    print(agent.chat(sys.argv[1]))
