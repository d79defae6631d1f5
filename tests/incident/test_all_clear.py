"""No answer passes for "gone everywhere", "never used" or "two people" unless it is true."""

import shutil
import subprocess
from datetime import timedelta

import pytest

from skilltrail import SkillRepository
from skilltrail.adapters.harnesses import hooks
from skilltrail.domain.errors import NotFoundError, StaleError
from skilltrail.service.audit import provenance
from tests.incident.conftest import land_two_revisions
from tests.support import BODY
from tests.team.places import cluster, environment, place_of


@pytest.fixture
def server(home):
    with place_of("server", home) as opened:
        yield opened


def lagging(repository, name="deploy@2", actor="user:carol"):
    return sorted((it.kind, it.revision) for it in repository.holders(name) if it.lags and it.actor == actor)


def roll_back(place, ada):
    ada.approve(place.open("user:bob").rollback("deploy").id)


def use(place):
    manager = place.manager("agent:bot")
    with manager.use("deploy", run_id="run-1"):
        pass
    manager.repository._library.store.usage.position()  # Delivers it to a shared store.


def test_a_folder_that_git_tracks_is_listed_with_what_it_has(server, tmp_path):
    ada, extra = land_two_revisions(server), tmp_path / "checkout/extra"
    extra.parent.mkdir()
    with server.open("user:carol", "laptop") as laptop:
        laptop.sync(extra)
    for command in (["init"], ["add", "-f", "extra/deploy"]):
        subprocess.run(["git", *command], cwd=extra.parent, check=True, capture_output=True)
    roll_back(server, ada)

    with server.open("user:carol", "laptop") as laptop:
        laptop.sync()
        laptop.rebuild()
    assert "Wait 0 seconds" in (extra / "deploy/SKILL.md").read_text("utf-8")
    for name in ("deploy@2", "deploy", None):
        assert [(it.kind, it.revision) for it in ada.holders(name) if it.place == str(extra)] == [("copy", 2)]

    with server.open("user:carol", "laptop") as laptop:
        laptop.stop_syncing(extra)
    assert lagging(ada) == [("copy", 2)]

    shutil.rmtree(extra / "deploy")
    server.open("user:carol", "laptop").close()
    assert lagging(ada) == []


def test_a_pinned_folder_outlasts_a_prune_and_the_end_of_its_syncing(remote, tmp_path):
    ada = land_two_revisions(remote)
    with remote.open("user:carol", "laptop") as laptop:
        laptop.sync(tmp_path / "vendor", pin=True)
    roll_back(remote, ada)
    ada.prune("now")
    assert lagging(ada) == [("home", 2), ("pinned", 2)]

    with remote.open("user:carol", "laptop") as laptop:
        laptop.stop_syncing(tmp_path / "vendor")
    assert lagging(ada) == [("pinned", 2)]


def test_a_new_home_at_the_same_path_speaks_only_for_itself(server, home):
    ada = land_two_revisions(server)
    server.open("user:carol", "twin").close()
    home.with_name("twin").rename(home.with_name("offline"))
    roll_back(server, ada)
    server.open("user:carol", "twin").close()
    assert lagging(ada) == [("home", 2)]


def test_a_holder_that_lacks_a_resumed_skill_is_not_current(server):
    ada = land_two_revisions(server)
    ada.suspend("deploy")
    server.open("user:carol", "laptop").close()
    ada.approve(server.open("user:bob").resume("deploy").id)
    assert (lagging(ada, None), lagging(ada, "deploy")) == ([("home", None)], [])


def test_an_answer_says_what_it_may_miss(remote, tmp_path, cli, monkeypatch):
    ada = land_two_revisions(remote)
    assert "No other machine has reported" in ada.holder_caveats("deploy")[0]
    remote.open("user:carol", "laptop").close()
    roll_back(remote, ada)
    assert ada.holder_caveats("deploy") == ada.holder_caveats("deploy@2") == []
    for caveats in (ada.holder_caveats("deploy@1"), ada.holder_caveats("deploy", since="2099-01-01")):
        assert "leaves out 1 lagging holder" in caveats[0]

    ada.backup(tmp_path / "backup.jsonl")
    monkeypatch.setenv("SKILLTRAIL_HOME", str(tmp_path / "restored"))
    with SkillRepository() as restored:
        restored.load(tmp_path / "backup.jsonl")
    ran = cli("holders", "deploy@2")
    assert "does not show that it is gone" in ran.out
    assert "loaded from a backup" in ran.err


def test_suspending_names_the_copies_that_need_a_person_and_counts_the_rest(server, tmp_path):
    ada = land_two_revisions(server)
    with server.open("user:carol", "laptop") as laptop:
        for name in "abc":
            laptop.sync(tmp_path / name)
        laptop.sync(tmp_path / "vendor", pin=True)
    ada.suspend("deploy")
    pinned, rest = ada.unreached_copies("deploy")
    assert (pinned.kind, rest.place) == ("pinned", "4 holders not heard from yet")


def test_suspending_names_a_pinned_folder_that_is_no_longer_synced(repository, tmp_path):
    repository.create("deploy", BODY, approve=True)
    repository.sync(tmp_path / "vendor", pin=True)
    repository.stop_syncing(tmp_path / "vendor")
    repository.suspend("deploy")
    assert [it.place for it in repository.unreached_copies("deploy")] == [str(tmp_path / "vendor/deploy")]


def test_a_resumption_waits_for_an_earlier_rollback_and_each_refusal_is_one_event(place):
    ada, bob = land_two_revisions(place), place.open("user:bob")
    bob.suspend("deploy")
    rollback, resumption = bob.rollback("deploy"), bob.resume("deploy")
    with pytest.raises(StaleError, match=rollback.id):
        ada.approve(resumption.id)
    assert len(list(ada.history(event="approval_failed"))) == 1
    assert ada.suspended()

    ada.reject(rollback.id)
    ada.approve(resumption.id)
    assert not ada.suspended()


@pytest.mark.parametrize("token", ["revoked", "missing"])
def test_a_hooks_use_waits_for_a_good_token_of_its_actor(server, token, tmp_path, cli, monkeypatch):
    ada, settings = land_two_revisions(server), server.settings("agent:claude-code", "laptop")
    with server.open("agent:claude-code", "laptop") as laptop:
        laptop.sync(folder := tmp_path / "project/.claude/skills")
        ada.tokens.revoke(laptop.actor.token)
    refused = settings | ({"token": ""} if token == "missing" else {})
    payload = {"hook_event_name": "PostToolUse", "session_id": "run-1", "cwd": str(tmp_path / "project")}
    payload |= {"tool_name": "Read", "tool_input": {"file_path": str(folder / "deploy/SKILL.md")}}

    hooks.handle(
        "claude-code", payload, lambda **options: SkillRepository(**refused, **options), lambda: None
    )

    for name, value in environment(server.settings("user:carol", "laptop")).items():
        monkeypatch.setenv(name, value)
    assert "1 by agent:claude-code" in cli("status").out
    assert ada.uses() == []

    SkillRepository(**settings | {"token": ada.tokens.issue("agent:claude-code", "agent")[1]}).close()
    assert [(it.agent, it.run_id, it.skills) for it in ada.runs()] == [
        ("agent:claude-code", "run-1", ["user/deploy@2"])
    ]
    assert "Uses waiting" not in cli("status").out


def test_an_approval_is_marked_if_its_token_leads_to_another_approver_and_is_suspect(server, monkeypatch):
    ada, bot = server.open("user:ada"), server.open("agent:bot")
    ada.change_policy(lambda policy: policy.requiring("*", 2))

    def bearer(issuer, name):
        return SkillRepository(store=server.store, token=issuer.tokens.issue(name, "admin")[1])

    def approved_with(second, name):
        proposed = bot.create(name, BODY)
        for approver in (ada, second):
            approver.approve(proposed.id)
        return ada.annotator().provenance(next(ada.history(event="approved", last=1)))

    with bearer(ada, "user:first") as first, bearer(first, "user:second") as second:
        found = approved_with(second, "deploy")
        assert found == (("user:first", "user:ada"), "approved", "the token was minutes old")
        monkeypatch.setattr(provenance, "_NEW_TOKEN", timedelta(0))
        entry = next(ada.history(event="approved", last=1))
        assert ada.annotator().provenance(entry).doubt == "user:second has done nothing else"
        assert approved_with(first, "other") == (("user:ada",), "approved", None)


def test_rebuilding_makes_the_shared_index_of_uses_anew(home):
    with place_of("postgres", home) as place:
        ada = land_two_revisions(place)
        use(place)
        assert len(ada.runs("deploy")) == 1
        cluster().run("DELETE FROM skilltrail.uses")
        assert ada.runs("deploy") == []
        ada.rebuild()
        assert len(ada.runs("deploy")) == 1


def test_the_time_of_a_prune_stays_as_it_was_given(place):
    ada = land_two_revisions(place)
    use(place)
    ada.approve(place.open("user:bob").create("other", BODY).id)
    cut = next(ada.history(last=1)).timestamp
    assert ada.pruned_until() is None
    ada.prune(cut)
    before = ada.pruned_until()
    use(place)
    assert before == ada.pruned_until() == cut
    assert ada.pruned_until(since="now") is None


def test_a_misspelt_skill_is_not_an_unused_one(repository):
    repository.create("deploy", BODY, approve=True)
    assert repository.runs("deploy") == []
    for name in ("deplyo", "agent:other/deploy"):
        with pytest.raises(NotFoundError):
            repository.runs(name)


def test_a_purge_shows_in_the_log_and_the_blame_of_a_moved_skill(repository, cli):
    repository.create("deploy", BODY, approve=True)
    repository.patch("deploy", "30 seconds", "0 seconds", approve=True)
    repository.rollback("deploy", approve=True)
    repository.move("deploy", "ship", approve=True)
    repository.create("other", BODY, approve=True)
    assert "approved user/deploy by" in cli("log", "ship", "--event", "approved", "-n", "1", "--diff").out

    repository.purge("ship@2")

    assert [it.event for it in repository.history("ship", last=1)] == ["purged"]
    assert [len(list(repository.history(it, event="purged"))) for it in ("ship", "other")] == [1, 0]
    assert "rolled back in 3" in cli("blame", "ship").err
