"""The text of a suspended skill does not come back into use, unnoticed, as another skill."""

import pytest

from skilltrail.domain.actors import agent_named
from skilltrail.domain.errors import ConflictError
from tests.learning.reviews import SKILL, TOOLS, observe_reviews
from tests.support import BODY


@pytest.fixture
def learned(manager, repository):
    observe_reviews(manager)
    repository.approve(SKILL)
    manager.declare_tools("other", TOOLS)
    return repository


def test_a_suspended_skill_is_not_shared(learned):
    learned.suspend(SKILL)
    with pytest.raises(ConflictError, match="is suspended; resume it"):
        learned.learning.share(SKILL, agent_named("other"))


def test_a_share_that_waits_is_flagged_and_approved_only_by_itself(learned, cli):
    assert f"import agent:other/{SKILL}." in cli("share", SKILL, "other").out
    assert f"agent:other/{SKILL}" in cli("pending").out
    learned.suspend(SKILL)
    assert f"! suspended: Has the text of agent:reviewer/{SKILL}" in cli("diff", SKILL).out
    refused = cli("approve", "--all", "--yes")
    assert (refused.status, "approve it by itself" in refused.err) == (1, True)
    assert cli("approve", SKILL).status == 0
    assert f"resume agent:other/{SKILL}`" in cli("suspend", f"agent:other/{SKILL}").out


@pytest.mark.parametrize(
    "since", [(), ("patch", "deploy", "30", "60", "--approve"), ("archive", "deploy", "--approve")]
)
def test_a_copy_under_another_name_is_flagged_too(repository, cli, since):
    repository.create("deploy", BODY, approve=True)
    repository.create("twin", BODY, approve=True)
    repository.suspend("deploy")
    assert not since or cli(*since).status == 0
    repository.create("copy", BODY.replace("\n", "\r\n"))
    repository.create("notes", "Write it down.")
    repository.archive("twin")
    assert [it["success"] for it in cli("approve", "--all", "--yes", "--json").json] == [False, True, True]
