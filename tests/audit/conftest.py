import sqlite3
from contextlib import closing

import pytest

from skilltrail.domain.actors import actor_named
from tests.support import BODY


@pytest.fixture
def bot(repository):
    return repository.acting_as(actor_named("agent:bot"))


@pytest.fixture
def story(repository, bot):
    """Positions 1-3 create deploy (ada approves), 4-6 patch it (bob approves), 7 is a direct write."""
    repository.approve(bot.create("deploy", BODY, description="Ship it.", reason="Asked for twice.").id)
    repository.acting_as(actor_named("user:bob")).approve(bot.patch("deploy", "30 seconds", "90 seconds").id)
    repository.write_file("deploy", "scripts/run.sh", "echo hi\n", executable=True, propose=False)
    return repository


@pytest.fixture
def sql(home):
    """Changes the store behind Skilltrail's back."""

    def run(script):
        with closing(sqlite3.connect(home / "history.db")) as database:
            database.executescript(script)

    return run


@pytest.fixture
def set_clock(monkeypatch):
    def set_to(time):
        for module in ("command_bus", "tracing"):
            monkeypatch.setattr(f"skilltrail.service.{module}.now", lambda: f"{time}:00.000000Z")

    return set_to
