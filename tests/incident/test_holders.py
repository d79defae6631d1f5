import subprocess
import sys
import time
from unittest import mock

import pytest

from skilltrail import SkillManager
from skilltrail.adapters.storage.server.transport import Transport
from skilltrail.domain.errors import NotAllowedError
from skilltrail.service import holding_reporter
from tests.incident.conftest import land_two_revisions
from tests.support import BODY
from tests.team.places import environment, eventually, place_of


@pytest.fixture(autouse=True)
def prompt_reports(monkeypatch):
    monkeypatch.setattr(holding_reporter, "DELAY_SECONDS", 0.01)


def held(repository, name="deploy", kind="manager", actor=None):
    rows = (it for it in repository.holders(name) if it.kind == kind and actor in (None, it.actor))
    return [(it.revision, it.served, it.lags) for it in rows]


def roll_back(place, ada, **options):
    ada.approve(place.open("user:bob").rollback("deploy", **options).id)


def test_a_manager_that_has_not_reloaded_lags_until_it_does(place):
    ada = land_two_revisions(place)
    manager = place.manager("agent:support", None if place.store == "local" else "worker")
    eventually(lambda: held(ada) == [(2, 2, False)])

    roll_back(place, ada)
    # Handing a skill out brings the machine's copy level, and leaves the manager as it was.
    assert "Wait 0 seconds" in manager.get_instructions("deploy")
    manager.repository._library.reporter.send()
    assert held(ada) == held(ada, "deploy@2") == held(ada, None) == [(2, 3, True)]

    manager.reload()
    eventually(lambda: held(ada) == [(3, 3, False)])
    assert (held(ada, "deploy@2"), held(ada, None)) == ([], [(None, None, False)])

    manager.close()
    assert held(ada) == []


def test_a_machine_that_went_offline_is_found_and_suspend_names_it(remote, tmp_path):
    ada = land_two_revisions(remote)
    laptop = remote.open("user:carol", "laptop")
    laptop.sync(tmp_path / "live")
    laptop.sync(tmp_path / "pinned", pin=True)
    laptop.close()

    ada.suspend("deploy")

    for kind in ("home", "folder", "pinned"):
        assert held(ada, kind=kind, actor="user:carol") == [(2, None, True)]
    copies = [it for it in ada.unreached_copies("deploy") if "user:carol" in it.place]
    assert sorted(it.kind for it in copies) == ["offline", "offline", "pinned"]
    assert any(str(tmp_path / "live") in it.place and "revision 2" in it.advice for it in copies)

    remote.open("user:carol", "laptop").close()
    assert [it.kind for it in ada.holders("deploy") if it.actor == "user:carol"] == ["pinned"]


def test_a_manager_drops_a_suspended_skill_and_keeps_the_others_as_they_were(place):
    ada, bob = land_two_revisions(place), place.open("user:bob")
    ada.approve(bob.create("other", BODY).id)
    manager = place.manager("agent:support")
    eventually(lambda: held(ada))
    ada.suspend("deploy")
    ada.approve(bob.patch("other", "30", "40").id)
    assert held(ada) == [(2, None, True)]

    assert manager.get_instructions("deploy") is None

    eventually(lambda: held(ada) == [])
    assert held(ada, "other") == [(1, 2, True)]


def test_a_channel_lags_behind_its_own_pointer_only(repository):
    repository.create("deploy", BODY, approve=True)
    repository.promote("deploy", "production", approve=True)
    repository.patch("deploy", "30", "0", approve=True)
    with SkillManager(actor="agent:bot", channel="production"):
        eventually(lambda: held(repository) == [(1, 1, False)])
        repository.promote("deploy", "production", approve=True)
        assert held(repository) == [(1, 2, True)]


def test_a_holder_of_a_skills_earlier_name_is_found(repository):
    repository.create("deploy", BODY, approve=True)
    with SkillManager(actor="agent:bot"):
        eventually(lambda: held(repository))
        repository.move("deploy", "ship", approve=True)
        assert held(repository, "ship") == [(1, None, True)]


def test_a_killed_process_is_forgotten_once_its_machine_is_heard_from(remote):
    ada = land_two_revisions(remote)
    code = "import skilltrail; manager = skilltrail.SkillManager(); input()"
    with mock.patch.dict("os.environ", environment(remote.settings("agent:support", "worker"))):
        process = subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE)
    with process:
        eventually(lambda: held(ada))
        process.kill()
    assert held(ada) == [(2, 2, False)]

    remote.open("agent:support", "worker").close()
    assert held(ada) == []


def test_a_process_that_exits_takes_its_report_back(remote):
    ada = land_two_revisions(remote)
    code = "import skilltrail; manager = skilltrail.SkillManager(); input()"
    with mock.patch.dict("os.environ", environment(remote.settings("agent:support", "worker"))):
        process = subprocess.Popen(
            [sys.executable, "-c", code], stdin=subprocess.PIPE, stderr=subprocess.PIPE
        )
    with process:
        eventually(lambda: held(ada))
        assert process.communicate(b"\n")[1] == b""
    assert (held(ada), held(ada, kind="home", actor="agent:support")) == ([], [(2, 2, False)])


def test_neither_a_start_nor_a_reload_sends_a_report(home, monkeypatch):
    monkeypatch.setattr(holding_reporter, "DELAY_SECONDS", 600)
    with place_of("server", home) as place:
        ada = land_two_revisions(place)
        place.token("agent:support")
        with mock.patch.object(Transport, "send", autospec=True, side_effect=Transport.send) as send:
            manager = place.manager("agent:support", "worker")
            manager.reload()
            assert "/v1/usage" not in [call.args[2] for call in send.call_args_list]
        manager.repository._library.reporter.send()
        assert held(ada) == [(2, 2, False)]

        manager.reload()
        assert manager.repository._library.reporter._timer is None


def test_reports_are_for_reviewers_and_stay_out_of_the_log(remote):
    ada = land_two_revisions(remote)
    remote.open("user:carol", "laptop").close()
    assert held(ada, kind="home", actor="user:carol")
    assert ada._library.store.usage.read() == []
    with pytest.raises(NotAllowedError):
        remote.open("agent:bot").holders()

    time.sleep(0.01)
    assert [it for it in ada.holders(since="now") if it.actor == "user:carol"] == []
    ada.prune("now")
    assert held(ada, kind="home", actor="user:carol") == [(2, 2, False)]
