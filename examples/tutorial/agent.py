"""A support agent. `python agent.py TICKET REQUEST` answers with the approved `refunds` skill."""

import sys

from model import answer

from skilltrail import SkillManager

ticket, request = sys.argv[1:]
with SkillManager(actor="agent:support") as manager, manager.use("refunds", run_id=ticket) as use:
    # There are no instructions while the skill is suspended.
    print(answer(use.instructions or "", request))
