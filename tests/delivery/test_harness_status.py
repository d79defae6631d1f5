"""What `status` says of connected harnesses."""

import json
import os
import tomllib
from pathlib import Path

import pytest

from skilltrail.adapters.harnesses.definitions import HARNESSES
from tests.support import BODY, files_under, skill_text, write_skill
from tests.systems import native


@pytest.fixture(autouse=True)
def deploy(repository):
    repository.create("deploy", BODY, approve=True)


@pytest.mark.parametrize(
    ("harness", "folder", "hides"),
    [
        ("copilot", ".github/skills", True),
        ("copilot", "~/.copilot/skills", False),
        ("codex", "~/.agents/skills", True),
        ("codex", ".github/skills", False),
        ("cursor", ".cursor/skills", True),
        ("gemini", ".gemini/skills", False),
        ("claude-code", "~/.claude/skills", True),
    ],
)
def test_status_names_a_skill_that_hides_an_approved_one(cli, harness, folder, hides):
    cli("connect", harness)
    rival = write_skill(Path(folder).expanduser().resolve(), "deploy", "Mine.\n")
    ours = os.path.abspath(f"{HARNESSES[harness].folder}/deploy")
    row = {"name": "deploy", "path": ours, "by": str(rival)}
    assert cli("status", "--json").json["shadowed"].count(row) == hides
    assert (native(f"{folder}/deploy hides {HARNESSES[harness].folder}/deploy") in cli("status").out) == hides


def test_copilot_goes_by_the_name_in_the_frontmatter(cli):
    cli("connect", "copilot")
    write_skill(".github/skills", "other", files={"SKILL.md": skill_text("deploy", "Mine.\n")})
    assert native(".github/skills/other hides .agents/skills/deploy") in cli("status").out


def test_an_approved_copy_hides_nothing(cli):
    cli("connect", "copilot")
    cli("sync", "--to", ".github/skills")
    assert cli("status", "--json").json["shadowed"] == []


@pytest.mark.parametrize("harness", HARNESSES)
def test_connect_and_status_say_what_cannot_be_seen(cli, harness):
    assert f"Not recorded: {HARNESSES[harness].unseen}." in cli("connect", harness).out
    said = "trust its hooks" if harness == "codex" else f"{harness}: {HARNESSES[harness].unseen}"
    assert said in cli("status").out


def test_status_knows_whether_codex_trusts_the_hooks(cli):
    assert "until you trust its hooks" in cli("connect", "codex").out
    (Path.home() / ".codex").mkdir()
    hooks_file, steps = os.path.abspath(".codex/hooks.json"), []
    for event in ("session_start", "user_prompt_submit", "pre_tool_use", "post_tool_use", "stop"):
        with (Path.home() / ".codex/config.toml").open("a") as settings:
            settings.write(f"[hooks.state.'{hooks_file}:{event}:0:0']\ntrusted_hash = 'sha256:00'\n")
        steps += [bool(it["step"]) for it in cli("status", "--json").json["unrecorded"]]
    assert steps == [True, True, True, True, False]


def test_a_connection_without_hooks_is_named_and_connecting_again_upgrades_it(cli):
    cli("connect", "codex")
    fresh = files_under(Path())
    config = tomllib.loads(Path(".codex/config.toml").read_text())
    server = config["mcp_servers"]["skilltrail"]
    mine = '# Mine.\nmodel = "x"\n'
    Path(".codex/config.toml").write_text(
        f'{mine}\n[mcp_servers.skilltrail]\ncommand = "/bin/sh"\nargs = {json.dumps(server["args"])}\n'
    )
    Path(".codex/hooks.json").unlink()
    assert "run `skilltrail connect codex` there again" in cli("status").out

    cli("connect", "codex")
    assert tomllib.loads(Path(".codex/config.toml").read_text()) == config | {"model": "x"}
    assert files_under(Path()).keys() == fresh.keys()
    cli("connect", "codex", "--undo")
    assert files_under(Path()) == {".codex/config.toml": (mine.encode(), False)}
