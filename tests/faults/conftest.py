import sqlite3
from contextlib import closing

import pytest

from skilltrail import SkillRepository
from skilltrail.service.delivery.syncing import sync_skills
from skilltrail.service.tracing import record_use
from tests.support import BODY


@pytest.fixture
def stocked(home, tmp_path):
    """A closed home with two approved skills, a use, a synced folder and a proposal, whose id this is."""
    with SkillRepository() as repository:
        key = repository.create("deploy", BODY, approve=True).key
        repository.create("spare", "Kept in reserve.", approve=True)
        record_use(repository._library, key, 1, None)
        sync_skills(repository, tmp_path / "synced")
        return repository.patch("deploy", "30 seconds", "60 seconds").id


@pytest.fixture
def sql(home):
    """Runs a script as another program would."""

    def run(script, file="history.db"):
        with closing(sqlite3.connect(home / file)) as connection:
            connection.executescript(script)

    return run
