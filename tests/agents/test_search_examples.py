"""Search reads `when_to_use`, `triggers`, and the prompts of approved evals."""

import json
from pathlib import Path

import pytest

from skilltrail import SkillManager
from skilltrail.domain.leaks import Leak
from skilltrail.projections.search import cache
from skilltrail.projections.search.index import SearchIndex
from skilltrail.projections.search.segment import decode_header
from tests.support import BODY

EVALS = "evals/evals.json"


def document(fields=""):
    return f"---\nname: deploy\ndescription: Ship a service.\n{fields}\n---\n{BODY}"


def cases(*prompts):
    return json.dumps([{"prompt": prompt} for prompt in prompts])


def found(text):
    """By a new manager, which has only the index on disk to go by."""
    with SkillManager() as manager:
        manager.reload()
        return [hit["name"] for hit in manager.search(text)]


@pytest.fixture
def deploy(repository):
    repository.create("deploy", document(), approve=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "fields",
    [
        "when_to_use: For a canary rollout.",
        "when-to-use:\n  - for a canary rollout",
        "triggers:\n  - hotfix\n  - canary rollout",
        "metadata:\n  triggers: hotfix, canary rollout",
    ],
)
def test_the_fields_that_say_when_to_use_a_skill_are_searched(manager, tmp_path, fields, encoding):
    (tmp_path / "own/deploy").mkdir(parents=True)
    (tmp_path / "own/deploy/SKILL.md").write_bytes(document(fields).replace("\n", "\r\n").encode(encoding))
    manager.discover([str(tmp_path / "own")])
    assert [hit["name"] for hit in manager.select("do a canary rollout")] == ["deploy"]


def test_what_when_to_use_rules_out_and_triggers_that_are_no_text_attract_nothing(repository):
    fields = "when_to_use: For rollouts. Not for zebras.\ntriggers:\n  - event: giraffe\n  - hotfix"
    repository.create("deploy", document(fields), approve=True)
    assert (found("zebras"), found("giraffe"), found("hotfix")) == ([], [], ["deploy"])


def test_an_evals_prompt_counts_from_its_approval_to_its_rollback(deploy, repository, manager):
    proposal = repository.write_file("deploy", EVALS, cases("start a canary"))
    manager.reload()
    assert manager.search("canary") == found("canary") == []
    repository.approve(proposal.id)
    manager.reload()
    assert [hit["name"] for hit in manager.search("canary")] == found("canary") == ["deploy"]
    repository.rollback("deploy", approve=True)
    assert found("canary") == []


def test_evals_that_nobody_approved_are_not_searched(deploy, manager, tmp_path):
    manager.reload()
    [live] = manager.search("deploy")
    own = tmp_path / "own/other"
    for folder in (Path(live["path"]), own):
        (folder / "evals").mkdir(parents=True)
        (folder / EVALS).write_text(cases("start a canary"))
    (own / "SKILL.md").write_text(document().replace("deploy", "other"))
    with SkillManager() as fresh:
        fresh.discover([str(own.parent)])
        assert len(fresh.search("ship")) == 2
        assert fresh.search("canary") == []
    assert found("canary") == []


def test_only_prompts_that_should_fire_count_and_a_malformed_file_costs_nothing_else(deploy, repository):
    queries = [{"query": "canary", "should_trigger": True}, {"query": "zebra", "should_trigger": False}]
    repository.write_file("deploy", "evals/trigger_queries.json", json.dumps(queries), approve=True)
    repository.write_file("deploy", EVALS, '[{"prompt": "giraffe"', approve=True)
    assert [found(it) for it in ("canary", "ship", "zebra", "giraffe")] == [["deploy"], ["deploy"], [], []]


def test_a_purged_prompt_leaves_the_index_and_other_segments_stay(deploy, repository, home):
    def indexed_versions():
        headers = (path.read_bytes().partition(b"\n")[0] for path in home.glob("cache/search/*"))
        return {entry for header in headers for entry in decode_header(header)}

    found("ship")
    clean = indexed_versions()
    repository.write_file("deploy", EVALS, cases("log in with quokkawombat"), approve=True)
    assert found("quokkawombat") == ["deploy"]
    repository.purge(Leak("quokkawombat"))
    assert indexed_versions() == clean
    assert found("quokkawombat") == []


def test_an_index_of_another_format_is_built_again(deploy, monkeypatch):
    found("ship")
    built, store = [], SearchIndex._store
    monkeypatch.setattr(SearchIndex, "_store", lambda *it: built.append(store(*it)) or built[-1])
    assert found("ship") == ["deploy"]
    assert not any(built)
    monkeypatch.setattr(cache, "SUFFIX", ".v999little")
    assert found("ship") == ["deploy"]
    assert any(built)


def test_a_channel_is_searched_by_the_evals_that_were_promoted(deploy, repository, monkeypatch):
    def found_in_production():
        with monkeypatch.context() as patch:
            patch.setenv("SKILLTRAIL_CHANNEL", "production")
            return found("canary")

    repository.promote("deploy", to="production", approve=True)
    repository.write_file("deploy", EVALS, cases("start a canary"), approve=True)
    assert (found("canary"), found_in_production()) == (["deploy"], [])
    repository.promote("deploy", to="production", approve=True)
    assert found_in_production() == ["deploy"]
