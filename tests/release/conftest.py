import pytest

from skilltrail import SkillManager
from tests.support import BODY
from tests.team.conftest import remote, server  # noqa: F401


@pytest.fixture
def staged(repository):
    """Production serves revision 1 of `deploy`, which has a revision 2. `notes` was never promoted."""
    repository.create("deploy", BODY, approve=True)
    repository.promote("deploy", "production", approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    repository.create("notes", "Write it down.", approve=True)
    return repository


@pytest.fixture
def production(staged):
    """An agent on that channel."""
    with SkillManager(actor="agent:bot", channel="production") as manager:
        yield manager
