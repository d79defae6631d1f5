"""A reload and a change each take one request, and a copy that is behind changes no outcome."""

from concurrent.futures import ThreadPoolExecutor
from threading import current_thread
from unittest import mock

import pytest

from skilltrail.adapters.storage.server.transport import Transport
from skilltrail.domain.errors import ConflictError, NotFoundError
from tests.support import BODY, files_holding
from tests.team.conftest import ask, land
from tests.team.places import eventually


def requests_of(work):
    """Those that the caller waits for. A timer may meanwhile report what a manager holds."""

    def noted(*arguments, **options):
        senders.append(current_thread().name)
        return answer(*arguments, **options)

    answer, senders = Transport._answer, []
    with mock.patch.object(Transport, "_answer", noted):
        result = work()
    assert not isinstance(result, dict) or result.get("success", True), result
    return len(senders) - senders.count("skilltrail-holdings")


def test_a_reload_is_one_request_with_news_and_without(server):
    agent = server.manager("agent:bot", "here")
    assert requests_of(agent.reload) == 1
    land(server)
    assert (requests_of(agent.reload), agent.skill_names) == (1, ["deploy"])


CHANGES = {
    "create": lambda it: it.create_skill("other", BODY),
    "patch": lambda it: it.patch_skill("deploy", "30", "60"),
    "edit": lambda it: it.edit_skill("deploy", BODY + "More.\n"),
    "write_file": lambda it: it.write_skill_file("deploy", "references/a.md", "Text."),
    "delete": lambda it: it.delete_skill("deploy"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_one_request_whose_answer_brings_what_others_wrote(server, change):
    land(server)
    agent = server.manager("agent:bot", "here")
    land(server, "news")
    assert requests_of(lambda: CHANGES[change](agent)) == 1
    server.stop()
    assert (len(agent.list_pending()), len(agent.repository.active())) == (1, 2)
    server.start()


def test_a_decision_is_one_request(server):
    land(server)
    proposal = server.open("agent:bot").patch("deploy", "30", "60")
    reviewer = server.open("user:ada", "here")
    assert requests_of(lambda: reviewer.approve(proposal.id)) == 1
    assert reviewer.find("deploy").revision == 2


def test_an_edit_builds_on_its_authors_change_that_was_approved_elsewhere(server):
    land(server)
    agent, reviewer = server.manager("agent:bot", "here"), server.open("user:ada", "there")
    agent.get_instructions("deploy")
    for seconds in ("60", "90"):
        outcome = reviewer.approve(agent.edit_skill("deploy", BODY.replace("30", seconds))["id"])
    assert (outcome.status, outcome.revision) == ("applied", 3)


def test_a_name_is_not_approved_while_the_copy_lacks_its_second_proposal(server):
    land(server)
    server.open("agent:one").patch("deploy", "30", "60")
    reviewer = server.open("user:ada", "here")
    server.open("agent:two").patch("deploy", "30", "90")
    with pytest.raises(ConflictError, match="has 2 proposals"):
        reviewer.approve("deploy")


def test_a_change_to_a_skill_that_was_moved_elsewhere_gives_its_new_name(server):
    land(server)
    agent = server.open("agent:bot", "here")
    server.open("user:ada").approve(server.open("user:bob").move("deploy", "ship").id)
    with pytest.raises(NotFoundError, match="was moved to 'user/ship'"):
        agent.patch("deploy", "30", "60")


def test_an_erasure_reaches_a_machine_that_only_writes(server, tmp_path):
    land(server, "doomed", "Only this skill says this.")
    agent = server.open("agent:bot", "here")
    server.open("user:ada").approve(server.open("user:bob").delete("doomed", hard=True).id)
    agent.create("other", BODY)
    assert files_holding(tmp_path / "here", "Only this skill") == []


def test_two_tokens_in_one_home_take_one_request_each(server):
    land(server)
    agent, reviewer = server.open("agent:bot"), server.open("user:ada")
    assert requests_of(lambda: reviewer.approve(agent.patch("deploy", "30", "60").id)) == 2


def test_replicas_that_are_woken_together_get_only_what_each_may_see(server):
    land(server)
    tokens = [server.token(actor) for actor in ("agent:one", "agent:bot", "agent:two", "user:ada")]
    bot, reviewer = server.open("agent:bot"), server.open("user:ada")

    def blobs_after(change):
        path = f"/v1/history?after={server.repository.trail.position()}&wait=25"
        with ThreadPoolExecutor() as pool:
            waiting = [pool.submit(ask, server, token, "GET", path) for token in tokens]
            eventually(lambda: len(server.app._changes._waiting) == 4)
            change()
        return [bool(it.result().json["blobs"]) for it in waiting]

    assert blobs_after(lambda: bot.patch("deploy", "30", "60")) == [False, True, False, True]
    assert blobs_after(lambda: reviewer.approve("deploy")) == [True] * 4
