"""A purge holds to the plan that was confirmed."""

import pytest

from skilltrail.domain.errors import ConflictError
from skilltrail.domain.leaks import Leak
from tests.support import BODY

LEAK = "velvet walrus tango"


def test_an_edit_on_disk_that_came_after_the_plan_is_not_rewritten(repository, home):
    repository.create("deploy", BODY, approve=True)
    plan = repository.plan_purge(Leak(LEAK))
    with open(home / "skills/deploy/SKILL.md", "a") as file:
        file.write(LEAK)
    with pytest.raises(ConflictError, match="than was confirmed"):
        repository.purge(Leak(LEAK), confirmed=plan)
    assert LEAK.encode() in repository.proposed_files("deploy")["SKILL.md"].content
