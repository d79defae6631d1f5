"""The learning loop holds on every store."""

import pytest

from skilltrail.domain.errors import ConflictError
from skilltrail.domain.learning.toolbox import toolbox_of
from skilltrail.service.candidates import list_candidates
from skilltrail.service.equipping import declare_tools, runnable_skills
from skilltrail.service.observing import Observer
from skilltrail.service.proposing import learn


def test_runs_from_two_places_become_one_skill_that_needs_its_tools(place, ada, bot):
    for library in (bot, place.open("agent:bot"), bot):
        observer = Observer(library)
        observer.observe(bot.actor, observer.run_of([{"tool": "fetch"}, {"tool": "post"}], True), 5)
    learn(bot, bot.actor)
    [candidate] = list_candidates(ada)
    assert candidate.evidence.runs == 3
    declare_tools(bot, bot.actor, toolbox_of(["fetch"]))
    with pytest.raises(ConflictError, match="needs post"):
        ada.approve(candidate.id)
    declare_tools(bot, bot.actor, toolbox_of(["fetch", "post"]))
    ada.approve(candidate.id)
    assert [skill.name for _, skill in runnable_skills(bot, bot.actor, ["fetch", "post"])] == [
        "fetch-then-post"
    ]
