import json
import subprocess
import sys
from pathlib import Path

import pytest

from skilltrail import SkillManager
from skilltrail.domain.errors import StoreError, UnreachableError
from tests.learning.reviews import STEPS, calls_of, observe_reviews, published
from tests.support import files_holding, made_up_token


def test_a_run_is_published_with_hashes_and_stored_without_inputs_or_secrets(manager, home):
    events, token = published(manager, "skill:trajectory_observed"), made_up_token()
    call = {"tool": "fetch", "input": {"q": "plain-input"}, "succeeded": False, "duration_ms": 4}
    manager.observe("bot", [call], task=f"Use {token}", run_id=token)
    [seen] = events[0]["calls"]
    assert (seen["tool"], seen["succeeded"], seen["duration_ms"]) == ("fetch", False, 4)
    assert (events[0]["agent"], events[0]["task"]) == ("agent:bot", "Use [REDACTED]")
    assert "plain-input" not in str(events)
    assert files_holding(home, "plain-input") == files_holding(home, token) == []


def test_equal_inputs_hash_alike_in_one_store_only(manager):
    def hashes(manager):
        events = published(manager, "skill:trajectory_observed")
        manager.observe("bot", [{"tool": "t", "input": i} for i in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {})])
        return [call["input_hash"] for call in events[0]["calls"]]

    with SkillManager(store=":memory:") as other:
        first, same, different = hashes(manager)
        assert first == same not in (different, hashes(other)[0])


@pytest.mark.parametrize("value", ["\ud83d", 10**5000, {1: 2, "a": b"x"}, object()], ids=range(4))
def test_any_input_can_be_observed(manager, value):
    assert manager.observe("bot", [{"tool": "t", "input": value}])["success"]


@pytest.mark.parametrize(
    ("agent", "calls"),
    [
        (None, []),
        (" ", []),
        ("bot", None),
        ("bot", "abc"),
        ("bot", [7]),
        ("bot", [{}]),
        ("bot", [{"tool": "t", "succeeded": "false"}]),
        ("bot", [{"tool": "t", "duration_ms": float("nan")}]),
        ("bot", [{"tool": "t", "turn": "one"}]),
        ("bot", [{"tool": "t"}] * 10_001),
    ],
)
def test_a_malformed_run_is_refused_and_records_nothing(manager, agent, calls):
    assert manager.observe(agent, calls)["success"] is False
    assert manager.repository._library.store.usage.read() == []


def test_a_log_that_cannot_be_written_does_not_break_the_run(manager, monkeypatch):
    def full(event):
        raise StoreError("The disk is full.")

    monkeypatch.setattr(manager.repository._library.store.usage, "append", full)
    assert manager.observe("bot", calls_of(STEPS))["success"] is False


def test_a_run_observed_while_the_shared_log_is_out_of_reach_counts_later(manager, monkeypatch):
    def down(*_):
        raise UnreachableError("The server is down.")

    with monkeypatch.context() as outage:
        outage.setattr(manager.repository._library.store.usage, "read", down)
        for number in range(4):
            assert manager.observe("reviewer", calls_of(STEPS), run_id=f"run-{number}")["success"]
    observe_reviews(manager, 1)
    assert manager.candidates()[0]["evidence"]["runs"] == 5


def test_the_context_manager_records_a_failure_and_lets_it_through(manager):
    events = published(manager, "skill:trajectory_observed")

    def work(run):
        with run.call("fetch", {"id": 1}):
            run.next_turn()
        with run.call("post"):
            raise KeyError

    with pytest.raises(KeyError), manager.observing("bot") as run:
        work(run)
    assert [(c["tool"], c["succeeded"], c["turn"]) for c in events[0]["calls"]] == [
        ("fetch", True, 0),
        ("post", False, 1),
    ]
    assert events[0]["succeeded"] is False


def test_tallies_are_made_again_from_the_log(manager):
    observe_reviews(manager, 7)
    before, database = manager.candidates(), manager.repository._library.store.usage.database
    for (table,) in database.rows("SELECT name FROM sqlite_master WHERE name LIKE 'learning_%'"):
        database.run(f"DROP TABLE {table}")
    assert manager.candidates() == before
    assert before[0]["evidence"]["runs"] == 7


def test_nothing_of_learning_is_loaded_until_it_is_used():
    program = (
        "import sys, skilltrail; m = skilltrail.SkillManager(); m.approve(m.create('a', 'Do it.')['id']); "
        "m.get_instructions('a'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert [name for name in loaded if "learning" in name.split(".") or "pydantic_ai" in name] == []


def write_log(path, runs):
    def messages(number):
        yield {"role": "user", "content": f"Review {number}"}
        for tool in STEPS:
            yield {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": tool}}]}
            yield {"role": "tool", "tool_call_id": "c", "content": "ok"}

    Path(path).write_text("".join(json.dumps({"messages": [*messages(n)]}) + "\n" for n in range(runs)))
    return path


def test_reading_a_log_twice_counts_it_once_and_its_growth_too(cli):
    assert "Observed 4 new runs" in cli("observe", write_log("a.jsonl", 4), "a.jsonl").out
    result = cli("observe", write_log("a.jsonl", 5), "--json").json
    assert (result["observed"], result["known"], result["candidates"][0]["evidence"]["runs"]) == (1, 4, 5)


def test_one_bad_file_records_nothing(cli, repository):
    Path("bad.jsonl").write_text("{]\n")
    ran = cli("observe", write_log("a.jsonl", 5), "bad.jsonl")
    assert (ran.status, "bad.jsonl, line 1" in ran.err) == (1, True)
    assert repository._library.store.usage.read() == []


def test_the_learn_command_mines_below_the_threshold_and_knows_its_agents(cli):
    cli("observe", "--agent", "reviewer", write_log("a.jsonl", 3))
    assert "get_pr, read_file, comment" in cli("learn").out
    assert "choose from agent:reviewer" in cli("learn", "reveiwer").err
