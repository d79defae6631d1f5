"""A skill that only people may start stays so in every harness, or is left out and named."""

import json
from pathlib import Path

import pytest

from skilltrail import SkillManager, skill_tools
from skilltrail.adapters.sources.imports import import_skills
from skilltrail.service.delivery.syncing import sync_skills
from skilltrail.service.upkeep.verifying import verify
from tests.support import BODY, write_skill

POLICY = "policy:\n  allow_implicit_invocation: false\n"
FLAGGED = "Wipe it.\ndisable-model-invocation: true"


@pytest.fixture
def skills(repository, tmp_path):
    source = write_skill(tmp_path / "upstream", "open").parent
    write_skill(source, "claude", description=FLAGGED)
    write_skill(source, "codex", files={"agents/openai.yaml": POLICY})
    write_skill(source, "both", description=FLAGGED, files={"agents/openai.yaml": POLICY})
    import_skills(repository, source, approve=True)


def skills_in(folder):
    return sorted(path.parent.name for path in Path(folder).glob("*/SKILL.md"))


@pytest.mark.parametrize("approved", [False, True])
@pytest.mark.parametrize(
    ("settings", "offered"),
    [
        (POLICY, False),
        ("\ufeff" + POLICY.replace("\n", "\r\n"), False),
        ("policy: {allow_implicit_invocation: False}", False),
        (f"interface:\n  short_description: Use when: asked\n{POLICY}", False),
        (POLICY.replace("false", "true"), True),
        ("policy:\n  # allow_implicit_invocation: false\n", True),
        (b"\xff\0[", True),
    ],
)
def test_codexs_policy_holds_for_managers_and_tools(repository, approved, settings, offered):
    folder = write_skill("mine", "wipe", files={"agents/openai.yaml": settings})
    if approved:
        import_skills(repository, folder, approve=True)
    with SkillManager(actor="agent:bot") as agent:
        agent.discover(None if approved else "mine")
        (view,) = (tool for tool in skill_tools(agent) if tool.__name__ == "skill_view")
        assert ("wipe" in agent.to_prompt(), "Wait 30" in json.dumps(view("wipe"))) == (offered, offered)
        assert agent.invoke("wipe").strip() == BODY.strip()


@pytest.mark.parametrize(
    ("folder", "held"),
    [
        (".claude/skills", ["both", "claude", "open"]),
        (".github/skills", ["both", "claude", "open"]),
        (".codex/skills", ["both", "codex", "open"]),
        (".agents/skills", ["open"]),
        (".gemini/skills", ["open"]),
        ("plain/skills", ["both", "claude", "codex", "open"]),
    ],
)
def test_a_folder_holds_only_what_its_readers_honour(cli, repository, skills, folder, held):
    said = cli("sync", "--to", folder).err
    left_out = sorted({"both", "claude", "codex"}.difference(held))
    assert (skills_in(folder), verify(repository).problem) == (held, None)
    assert [line.split("'")[1] for line in said.splitlines()] == left_out
    assert [it["name"] for it in cli("status", "--json").json["left_out"]] == left_out


def test_a_harness_that_reads_a_folder_through_a_link_counts(cli, skills):
    cli("connect", "claude-code", "--yes")
    Path(".agents").mkdir()
    Path(".agents/skills").symlink_to("../.claude/skills")
    assert "'claude' is for people only" in cli("connect", "codex", "--yes").err
    assert skills_in(".claude/skills") == ["both", "open"]


def test_a_skill_leaves_and_returns_as_its_flag_changes(repository):
    repository.create("wipe", BODY, description="Wipe it.", approve=True)
    sync_skills(repository, ".agents/skills")
    repository.patch("wipe", "name: wipe", "name: wipe\ndisable-model-invocation: true", approve=True)
    assert skills_in(".agents/skills") == []
    repository.rollback("wipe", approve=True)
    assert skills_in(".agents/skills") == ["wipe"]
