import pytest

from skilltrail import SkillRepository
from skilltrail.adapters.backups import backup, load
from skilltrail.domain.errors import ConflictError
from skilltrail.domain.leaks import Leak
from skilltrail.service.audit.follower import Follower
from skilltrail.service.audit.inquiring import followed
from skilltrail.service.audit.past import library_at
from skilltrail.service.audit.statistics import prune
from skilltrail.service.upkeep.purging import purge
from skilltrail.service.upkeep.verifying import verify
from tests.audit.test_backup import everything_in
from tests.audit.test_purge import LEAK
from tests.support import BODY, files_holding
from tests.team.places import cluster, place_of


@pytest.fixture(params=["postgres", "server"])
def place(request, home):
    with place_of(request.param, home) as opened:
        opened.open("user:ada").approve(
            opened.open("agent:bot", "other").create("deploy", f"{BODY}{LEAK}").id
        )
        agent = opened.manager("agent:bot", "other")
        agent.get_instructions("deploy", run_id=LEAK)
        agent.repository._library.store.usage.position()
        yield opened


def test_a_shared_history_is_audited_from_any_machine(place):
    auditor = place.open("user:bob", "third")
    assert [use.entry.approved_by for use in followed(auditor, agent="bot")] == [("user:ada",)]
    # Through a server, two tokens were made before these events, and the auditor's after them.
    before, after = (2, ["6:1"]) if auditor.actor.authenticated else (0, [])
    cursors = [*(f"{position}:0" for position in range(1, before + 4)), f"{before + 3}:1", *after]
    assert [event["cursor"] for event in Follower(auditor._library, 0).poll()] == cursors
    assert (len(library_at(auditor, before + 2).pending()), prune(auditor, "tomorrow")) == (1, 1)
    assert verify(place.open("user:bob", "fourth", as_found=True))[:4] == (None, None, None, len(cursors) - 1)


def test_a_shared_history_is_backed_up_whole(place, tmp_path):
    ada = place.open("user:ada")
    backup(ada, "saved")
    with SkillRepository(home=tmp_path / "new") as new:
        load(new, "saved")
        assert everything_in(new) == everything_in(ada)


def test_a_purge_reaches_the_shared_store_and_other_machines(place, tmp_path):
    ada = place.open("user:ada")
    try:
        purge(ada, Leak(LEAK))
    except ConflictError:  # Through a server, nobody approves their own change.
        place.open("user:bob").approve("deploy")
        purge(ada, Leak(LEAK))
    place.open("agent:bot", "other")
    backup(ada, "saved")
    assert (files_holding(tmp_path, LEAK), verify(ada).problem) == ([], None)


def test_a_backup_loads_into_postgresql(story, agent, tmp_path):
    story.create("gone", "Once.", approve=True)
    story.delete("gone", hard=True, approve=True)
    story.create("gone", "Once.", approve=True)
    agent.get_instructions("deploy")
    backup(story, "saved")
    with place_of("postgres", tmp_path / "team") as place:
        load(place.open("user:ada"), "saved")
        other = place.open("user:bob", "other")
        assert (everything_in(other), verify(other).problem) == (everything_in(story), None)


@pytest.mark.parametrize(
    ("script", "part"),
    [
        ("DELETE FROM skilltrail.history WHERE originator_version = 3", "tail"),
        ("DELETE FROM skilltrail.history WHERE originator_version = 2", "chain"),
        ("UPDATE skilltrail.history SET topic = 'skill:rejected' WHERE originator_version = 2", "row"),
        ("UPDATE skilltrail.blobs SET content = 'x'", "blob"),
    ],
)
def test_verify_reads_the_shared_history_and_keeps_the_copy_as_a_witness(home, script, part):
    with place_of("postgres", home) as place:
        place.open("user:ada").create("deploy", BODY, approve=True)
        cluster().run(script)
        assert [verify(place.open("user:ada", as_found=True)).part for _ in range(2)] == [part, part]
