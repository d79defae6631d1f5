import pytest

from skilltrail.domain.actors import Actor
from tests.evals.support import BODY, add_skill


@pytest.fixture
def bot(repository):
    return repository.acting_as(Actor("agent:bot"))


@pytest.fixture
def harmful(repository, bot):
    """The id of a proposal that fails every case."""
    add_skill(repository)
    return bot.patch("words", BODY, "Be brief.\n").id


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Counts the runs that were started."""
    (file := tmp_path / "calls").touch()
    monkeypatch.setenv("CALLS", str(file))
    return lambda: len(file.read_text().splitlines())
