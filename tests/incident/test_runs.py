import csv
import io
import sqlite3
from contextlib import closing

import pytest

from skilltrail import SkillRepository
from skilltrail.domain.errors import UnwritableError
from skilltrail.domain.leaks import Leak
from skilltrail.projections.use_index import STEP, UseIndex
from skilltrail.service.tracing import record, record_outcome, record_use
from tests.incident.conftest import land_two_revisions
from tests.support import BODY, files_holding
from tests.team.places import Place, cluster, place_of


@pytest.fixture
def set_clock(monkeypatch):
    return lambda time: monkeypatch.setattr("skilltrail.service.tracing.now", lambda: f"{time}:00.000000Z")


def use(agent, revision, run_id, succeeded=None, name="deploy"):
    entry = agent.trail.revision_entry(agent.find(name).key, revision)
    made = record_use(agent._library, entry.key, revision, entry.digest, run_id=run_id)
    if succeeded is not None:
        record_outcome(agent._library, made, succeeded=succeeded, duration_ms=1)
    agent._library.store.usage.position()  # Delivers it to a shared store.
    return made


def listed(repository, *arguments, **filters):
    return [(run.run_id, run.outcome) for run in repository.runs(*arguments, **filters)]


def test_runs_are_listed_by_skill_revision_agent_and_period(place, set_clock):
    ada, bot, other = land_two_revisions(place), place.open("agent:bot"), place.open("agent:other")
    ada.approve(bot.create("notes", BODY).id)
    set_clock("2020-03-01T10:00")
    use(bot, 1, "before", True)
    set_clock("2020-03-02T10:00")
    use(bot, 2, "mixed", True)
    use(bot, 2, "mixed", False)
    set_clock("2020-03-02T11:00")
    use(bot, 1, "mixed", name="notes")
    use(other, 2, "open")
    set_clock("2020-03-02T23:59")
    late = use(bot, 2, "late")
    set_clock("2020-03-03T00:05")
    record_outcome(bot._library, late, succeeded=True, duration_ms=1)
    use(bot, 2, None, False)

    period = {"since": "2020-03-02T00:00Z", "until": "2020-03-02T23:59Z"}
    assert listed(ada, "deploy@2", **period) == [("mixed", "failed"), ("open", None), ("late", "succeeded")]
    assert listed(ada, "user/deploy@1") == [("before", "succeeded")]
    assert listed(ada, agent="other") == [("open", None)]
    assert listed(ada, "deploy", since="2020-03-03T00:00Z") == [(None, None)]
    assert listed(ada, run_id="missing") == []
    [run] = ada.runs(run_id="mixed")
    assert (run.time[:16], run.uses, run.skills) == ("2020-03-02T10:00", 3, ["user/deploy@2", "user/notes@1"])
    assert run.followed[0].entry.approved_by == ("user:ada",)
    days = ada.uses("deploy@2", agent="bot", by_day=True)
    assert [(it.first_used[:10], it.uses) for it in days] == [("2020-03-02", 3), ("2020-03-03", 1)]


def test_an_observed_run_gives_its_outcome_to_those_who_may_see_it(place):
    ada, bot = land_two_revisions(place), place.open("agent:bot")
    fields = {"agent": "agent:bot", "run_id": "run-1", "succeeded": False, "calls": []}
    record(bot._library, "skill:trajectory_observed", fields)
    use(bot, 2, "run-1")
    assert listed(ada, "deploy") == listed(bot, "deploy") == [("run-1", "failed")]
    if place.store.startswith("http"):
        assert listed(place.open("agent:other"), "deploy") == [("run-1", None)]


def test_the_command_prints_a_row_for_each_run(home, cli):
    with place_of("local", home) as place:
        land_two_revisions(place)
        use(place.open("agent:bot"), 2, "=1+1", False)
    [row] = cli("uses", "deploy@2", "--runs", "--json").json
    assert (row["run_id"], row["outcome"], row["skills"]) == ("=1+1", "failed", ["user/deploy@2"])
    printed = cli("uses", "--runs").out.splitlines()[1].split()
    assert printed == [
        "=1+1",
        row["time"][:10],
        f"{row['time'][11:19]}Z",
        "failed",
        "agent:bot",
        "1",
        "user/deploy@2",
    ]
    assert next(csv.DictReader(io.StringIO(cli("uses", "--runs", "--csv").out)))["run_id"] == "'=1+1"
    assert "No such use" in cli("uses", "deploy@1", "--runs").out


def test_recording_keeps_the_index_near_the_logs_end(place, monkeypatch):
    ada, bot = land_two_revisions(place), place.open("agent:bot")
    skill = bot.find("deploy")
    for number in range(3 * STEP):
        record_use(bot._library, skill.key, 2, skill.tree, run_id=f"run-{number}")
    bot._library.store.usage.position()
    monkeypatch.setattr(UseIndex, "catch_up", lambda _: None)
    assert len(ada.runs("deploy@2")) == 3 * STEP


@pytest.mark.parametrize("kind", ["local", "postgres"])
def test_a_log_without_the_index_carries_on(kind, home):
    dropping = (
        "DROP TABLE {0}uses; DROP TABLE {0}observed_runs; DROP TABLE {0}uses_position; DROP TABLE {0}holdings"
    )
    with place_of(kind, home) as place:
        ada = land_two_revisions(place)
        use(place.open("agent:bot"), 2, "old", True)
        assert ada.runs()
        place.close()
        if kind == "postgres":
            cluster().run(dropping.format("skilltrail."))
        else:
            with closing(sqlite3.connect(home / "usage.db")) as database:
                database.executescript(dropping.format(""))

        use(place.open("agent:bot"), 2, "new\0")
        assert listed(place.open("user:ada"), "deploy@2") == [("old", "succeeded"), ("new\ufffd", None)]
        assert place.open("user:ada").holders("deploy")


def test_a_store_that_cannot_be_written_still_answers(home, monkeypatch):
    def refuse(*_, **__):
        raise UnwritableError("Read-only.")

    with place_of("local", home) as place:
        ada = land_two_revisions(place)
        use(place.open("agent:bot"), 2, "run-1", True)
        monkeypatch.setattr(ada._library.store.usage.database, "write", refuse)
        assert listed(ada, "deploy") == [("run-1", "succeeded")]


def test_pruning_and_purging_reach_the_index(place, set_clock, tmp_path):
    ada, bot = land_two_revisions(place), place.open("agent:bot")
    for time, run_id in (("2020-03-01T10:00", "old"), ("2020-03-05T10:00", "for Project Nightingale")):
        set_clock(time)
        use(bot, 2, run_id)
    assert len(ada.runs()) == 2
    bot.close()

    ada.prune("2020-03-03")
    ada.purge(Leak("Project Nightingale"))

    assert listed(ada) == [("for (erased)", None)]
    if place.store == "local":
        assert files_holding(place.home, "Nightingale") == []


def test_runs_survive_a_move_a_backup_and_going_back_in_time(home, tmp_path):
    place = Place(home, "local")
    ada = land_two_revisions(place)
    earlier = ada.trail.position()
    use(place.open("agent:bot"), 2, "run-1", True)
    ada.move("deploy", "ship", approve=True)
    ada.backup(tmp_path / "backup.jsonl")
    assert (listed(ada.at(earlier)), listed(ada.at(0)), len(ada.at("now").runs())) == ([], [], 1)
    place.close()
    with SkillRepository(home=tmp_path / "restored") as restored:
        restored.load(tmp_path / "backup.jsonl")
        assert listed(restored, "ship") == listed(restored, "ship@2") == [("run-1", "succeeded")]
