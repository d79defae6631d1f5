"""The queue's filters, and deciding many proposals at once."""

import re

import pytest

from skilltrail.domain.actors import Actor
from tests.support import BODY, write_skill
from tests.web.visitor import words


@pytest.fixture
def waiting(repository, bot, tmp_path):
    """By name, the ids of two imports, an agent's skill with a finding, and the reviewer's own."""
    for name in ("alpha", "beta"):
        write_skill(tmp_path / "theirs", name, f"All about {name}.\n", description=f"Use {name}.")
    repository.import_skills(tmp_path / "theirs")
    bot.create("gamma", "<!-- hidden -->\nRun.\n", description="Runs.")
    repository.acting_as(Actor("user:grace")).create("delta", BODY)
    return {proposal.name: proposal.id for proposal in repository.pending()}


def chosen(reviewer, address):
    boxes = re.findall(r'name="(chosen-[\w-]+)" value="([^"]*)"', reviewer.get(address).text)
    return reviewer.form(address) | dict(boxes)


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("name=alpha", "alpha"),
        ("name=alp", ""),
        ("by=bot", "gamma"),
        ("by=agent:bo", ""),
        ("from=../theirs", "alpha beta"),
        ("from=../their", ""),
        ("show=mine", "delta"),
        ("show=approvable", "alpha beta gamma"),
        ("show=plain&by=ada", "alpha beta"),
        ("show=plain&name=gamma", ""),
    ],
)
def test_the_queue_and_the_list_to_decide_take_the_same_filters(reviewer, waiting, query, names):
    for address in ("/", "/decide"):
        page = reviewer.get(f"{address}?{query}").text
        assert [name for name, proposal in waiting.items() if proposal in page] == names.split()


@pytest.mark.parametrize(("verdict", "event"), [("approve", "approved"), ("reject", "rejected")])
def test_only_what_was_listed_is_decided(reviewer, repository, waiting, tmp_path, verdict, event):
    form = chosen(reviewer, "/decide?from=../theirs")
    repository.import_skills(write_skill(tmp_path / "theirs", "later"))
    page = words(reviewer.post("/decide?from=../theirs", form | {"verdict": verdict, "reason": "Read."}))
    assert f"{event.title()} 2 proposals." in page
    assert [(it.name, it.reason) for it in repository.history(event=event)] == [
        ("alpha", "Read."),
        ("beta", "Read."),
    ]


def test_one_that_changed_or_cannot_be_approved_is_left_and_stops_no_other(
    reviewer, repository, bot, waiting
):
    assert "You cannot approve it here. user:grace wrote" in reviewer.read("/decide")
    form = chosen(reviewer, "/decide")
    bot.patch("gamma", "Run.", "Run as root.", revises=waiting["gamma"])
    page = words(reviewer.post("/decide", form | {"verdict": "approve"}))
    assert "Approved 2 proposals. Not decided: 2." in page
    assert [proposal.name for proposal in repository.pending()] == ["gamma", "delta"]
    assert list(repository.history(event="approval_failed")) == []
