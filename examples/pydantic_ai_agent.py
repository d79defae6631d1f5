"""A pydantic-ai agent that uses the approved skills, and proposes new ones.

pip install ".[llm]"
OPENAI_API_KEY=... python examples/pydantic_ai_agent.py "Save how we deploy as a skill"
"""

import sys

from pydantic_ai import Agent

from skilltrail import SkillManager
from skilltrail.adapters.agents.pydantic_ai import Skills

with SkillManager() as manager:
    agent = Agent("openai-chat:gpt-4o-mini", name="support", capabilities=[Skills(manager)])
    print(agent.run_sync(sys.argv[1]).output)
