import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from skilltrail.adapters.harnesses.connection import plan_connection
from skilltrail.adapters.harnesses.definitions import HARNESSES
from skilltrail.adapters.harnesses.json_text import JsonText
from tests.support import BODY, files_holding, files_under
from tests.systems import IS_WINDOWS, native

THEIRS = {
    ".mcp.json": '{"mcpServers": {"db": {"command": "db", "env": {"NOTE": "private"}}}}',
    ".claude/settings.local.json": (
        '{\r\n\t"permissions": {"deny": ["Bash(rm *)"], "allow": []},\r\n\t"model": "é",\r\n'
        '\t"hooks": {\r\n\t\t"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]\r\n\t}\r\n}'
    ),
    ".codex/config.toml": '# Mine.\nmodel = "x"\n\n[mcp_servers.db]\ncommand = "db"  # Local.\n',
    ".codex/hooks.json": '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}}',
    ".cursor/hooks.json": '{"version": 1, "hooks": {"stop": [{"command": "say done"}]}}\n',
    "opencode.json": '{"mcp": {"other": {"type": "local", "command": ["other"]}}}',
    ".cursor/mcp.json": '\ufeff{\n    "mcpServers": {\n        "db": {"command": "db"}\n    }\n}\n',
    ".gemini/settings.json": '{\n  // Dark, at "night".\n  "ui": {"url": "http://x"} /* Last. */\n}\n',
    ".vscode/mcp.json": '{\n  "servers": {\n    "db": {} // Local.\n  },\n  "inputs": []\n}\n',
}
SERVERS = [
    ("claude-code", ".mcp.json", "mcpServers"),
    ("codex", ".codex/config.toml", "mcp_servers"),
    ("cursor", ".cursor/mcp.json", "mcpServers"),
    ("gemini", ".gemini/settings.json", "mcpServers"),
    ("copilot", ".github/mcp.json", "mcpServers"),
    ("copilot", ".vscode/mcp.json", "servers"),
    ("amp", ".amp/settings.json", "amp.mcpServers"),
    ("kiro", ".kiro/settings/mcp.json", "mcpServers"),
]


@pytest.fixture(autouse=True)
def deploy(repository):
    repository.create("deploy", BODY, approve=True)


def write(files):
    for path, text in files.items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_bytes(text.encode())


def settings(path):
    text = Path(path).read_text("utf-8-sig")
    return tomllib.loads(text) if path.endswith(".toml") else JsonText(text, comments=True).value


@pytest.mark.parametrize("existing", [{}, THEIRS], ids=["empty", "configured"])
@pytest.mark.parametrize("harness", HARNESSES)
def test_connecting_twice_is_connecting_once_and_undoing_restores_every_byte(cli, harness, existing):
    write(existing)
    before, entries = files_under(Path()), set(Path().rglob("*"))
    assert "private" not in cli("connect", harness).out
    connected = files_under(Path())
    assert f"{HARNESSES[harness].folder}/deploy/SKILL.md" in connected

    assert "nothing to change" in cli("connect", harness).out
    assert files_under(Path()) == connected

    cli("connect", harness, "--undo")
    assert (files_under(Path()), set(Path().rglob("*"))) == (before, entries)


@pytest.mark.parametrize(("harness", "path", "key"), [it for it in SERVERS if "db" in THEIRS.get(it[1], "")])
def test_the_server_stands_beside_the_users_own(cli, harness, path, key):
    write(THEIRS)
    cli("connect", harness)
    servers = settings(path)[key]
    assert (list(servers), servers["skilltrail"]["args"][-2:]) == (["db", "skilltrail"], ["--agent", harness])


def git(*arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("harness", HARNESSES)
def test_what_is_committed_holds_no_path_of_this_machine_and_a_clone_connects(
    cli, harness, tmp_path, monkeypatch
):
    write(THEIRS)
    cli("connect", harness)
    outside_the_skills = "--", ".", f":!{HARNESSES[harness].folder}"
    if IS_WINDOWS:  # There this personal file names Python.
        outside_the_skills += (":!.claude/settings.local.json",)
    git("init")
    git("add", *outside_the_skills)
    git("commit", "-m", "Connect")
    committed = git("show")
    assert ("--agent" in committed, str(tmp_path) in committed, sys.prefix in committed) == (
        True,
        False,
        False,
    )

    git("clone", ".", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setattr("sys.executable", "/their place/python")
    assert cli("--home", tmp_path / "theirs", "connect", harness).status == 0
    assert git("status", "--porcelain", *outside_the_skills) == ""
    assert "'/their place/python'" in Path(".skilltrail-local", harness).read_text()


@pytest.mark.parametrize("steps", [["--undo"], ["--yes", "--undo"]], ids=["undone", "upgraded first"])
@pytest.mark.parametrize("harness", ["claude-code", "codex"])
def test_settings_that_name_python_itself_are_upgraded_and_undone(cli, harness, steps):
    arguments = ["-P", "-m", "skilltrail", "--home", "/old/home", "mcp", "--agent", harness]
    hook = {"type": "command", "command": "/old/python -P -m skilltrail hook claude-code 2>/dev/null || true"}
    mine = THEIRS[".codex/config.toml"]
    older = {
        "claude-code": {
            ".mcp.json": json.dumps(
                {"mcpServers": {"skilltrail": {"command": "/old/python", "args": arguments}}}
            ),
            ".claude/settings.local.json": json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}),
        },
        "codex": {
            ".codex/config.toml": (
                f'{mine}\n[mcp_servers.skilltrail]\ncommand = "/old/python"\nargs = {json.dumps(arguments)}\n'
            )
        },
    }
    write(older[harness])
    for step in steps:
        assert (cli("connect", harness, step).status, files_holding(Path(), "/old/")) == (0, [])
    assert files_under(Path()) == (
        {".codex/config.toml": (mine.encode(), False)} if harness == "codex" else {}
    )


@pytest.mark.parametrize(
    "text", ["a = 1", "a = 1\r\n\r\n[b]\r\nc = 1\r\n\r\n# Last.\r\n", "mcp_servers.db.c = 1\n"]
)
def test_toml_gets_its_bytes_back(cli, text):
    write({".codex/config.toml": text})
    assert [cli("connect", "codex", step).status for step in ("--yes", "--undo")] == [0, 0]
    assert Path(".codex/config.toml").read_bytes() == text.encode()


def test_the_launcher_is_not_written_through_a_link(cli, tmp_path):
    (tmp_path / "mine").mkdir()
    Path(".skilltrail-local").symlink_to(tmp_path / "mine")
    assert (cli("connect", "codex").status, files_under(tmp_path / "mine")) == (1, {})


@pytest.mark.parametrize(("harness", "path", "key"), SERVERS)
def test_the_server_starts_as_written_from_a_subfolder_with_nothing_on_the_path(cli, harness, path, key):
    cli("connect", harness)
    Path("click.py").write_text("raise SystemExit('A module of the project was run.')")
    Path("src").mkdir()
    entry = settings(path)[key]["skilltrail"]
    server = StdioServerParameters(
        command=entry["command"],
        args=[it.replace("${workspaceFolder}", os.getcwd()) for it in entry["args"]],
        env={"PATH": "/nowhere", "PYTHONPATH": os.environ.get("PYTHONPATH", "")},
        cwd="." if IS_WINDOWS else "src",  # `cmd` does not search upwards, as the manual says.
    )

    async def listed():
        async with Client(server) as client:
            return json.loads((await client.call_tool("skills_list", {})).content[0].text)

    assert [skill["name"] for skill in anyio.run(listed)["skills"]] == ["deploy"]


def test_claude_code_gets_hooks_and_is_denied_the_command(cli):
    write(THEIRS)
    cli("connect", "claude-code")
    local = settings(".claude/settings.local.json")
    assert local["permissions"]["deny"][:2] == ["Bash(rm *)", "Bash(skilltrail *)"]
    assert {event: len(groups) for event, groups in local["hooks"].items()} == {
        "Stop": 2,
        "SessionStart": 1,
        "PreToolUse": 1,
        "PostToolUse": 1,
        "SubagentStart": 1,
        "UserPromptExpansion": 1,
    }


def test_a_dry_run_shows_the_changes_and_makes_none(cli):
    ran = cli("connect", "claude-code", "--dry-run")
    assert ("+ mcpServers.skilltrail" in ran.out, list(Path().iterdir())) == (True, [])


@pytest.mark.parametrize(
    ("harness", "path", "text"),
    [
        ("claude-code", ".claude/settings.local.json", '{"model": "x",}'),
        ("claude-code", ".claude/settings.local.json", '{"hooks": []}'),
        ("claude-code", ".claude/settings.local.json", '{"permissions": {"deny": "all"}}'),
        ("claude-code", ".mcp.json", '{"a": 1, "a": 2}'),
        ("cursor", ".cursor/mcp.json", "[]"),
        ("copilot", ".github/mcp.json", '{"db": {"command": "db"}}'),
        ("codex", ".codex/config.toml", "model = "),
        ("codex", ".codex/config.toml", "[[mcp_servers]]\n"),
        ("codex", ".codex/config.toml", 'mcp_servers = { db = { command = "db" } }'),
    ],
)
def test_a_file_that_cannot_be_understood_is_named_and_nothing_changes(cli, harness, path, text):
    write({path: text})
    ran = cli("connect", harness)
    assert (ran.status, native(path) in ran.err, files_under(Path())) == (
        1,
        True,
        {path: (text.encode(), False)},
    )


def test_a_server_of_the_users_own_by_that_name_is_left_alone(cli):
    theirs = {".cursor/mcp.json": '{"mcpServers": {"skilltrail": {"url": "http://team/mcp"}}}'}
    write(theirs)
    assert "your own" in cli("connect", "cursor").out
    cli("connect", "cursor", "--undo")
    assert Path(".cursor/mcp.json").read_text() == theirs[".cursor/mcp.json"]


def test_someone_elses_server_by_that_name_is_not_enabled(cli):
    write({".mcp.json": '{"mcpServers": {"skilltrail": {"command": "other"}}}'})
    cli("connect", "claude-code")
    assert "enabledMcpjsonServers" not in Path(".claude/settings.local.json").read_text()


def test_connecting_from_a_new_installation_replaces_the_old_and_keeps_the_users_additions(cli, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("sys.executable", "/old place/python")
        cli("connect", "claude-code")
        cli("connect", "codex")
    with Path(".codex/config.toml").open("a") as file:
        file.write('[mcp_servers.skilltrail.env]\nA = "b"\n\n# Mine.\n[profile]\nfast = true\n')

    assert [cli("connect", harness).status for harness in ("claude-code", "codex")] == [0, 0]

    assert not [path for path, (content, _) in files_under(Path()).items() if b"old place" in content]
    assert settings(".codex/config.toml")["mcp_servers"]["skilltrail"]["env"] == {"A": "b"}
    cli("connect", "codex", "--undo")
    assert Path(".codex/config.toml").read_text().strip() == "# Mine.\n[profile]\nfast = true"


def test_a_linked_settings_file_stays_a_link_with_its_permissions(cli, tmp_path):
    real = tmp_path / "dotfiles.json"
    real.write_text("{}")
    real.chmod(0o600)
    Path(".mcp.json").symlink_to(real)
    cli("connect", "claude-code")
    assert ("skilltrail" in real.read_text(), real.stat().st_mode & 0o777) == (True, 0o600)


def test_a_shared_folder_stays_until_its_last_harness_is_disconnected(cli):
    for harness in ("codex", "gemini"):
        cli("connect", harness)
    cli("connect", "codex", "--undo")
    assert Path(".agents/skills/deploy").exists()
    cli("connect", "gemini", "--undo")
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("harness", HARNESSES)
def test_a_stores_password_is_never_written(repository, harness):
    plan = plan_connection(repository, harness, "postgresql://ada:" + "sesame@db/skills")
    assert plan.variables == ("SKILLTRAIL_STORE",)
    assert not [file for file in plan.files if b"sesame" in file.after]


def test_an_agent_cannot_take_out_its_own_rules(cli):
    cli("connect", "claude-code")
    assert cli("--actor", "agent:bot", "connect", "claude-code", "--undo").status == 1


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\/*,]}é'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab"/'), inner, max_size=3),
    max_leaves=8,
)


@given(
    st.dictionaries(st.sampled_from("abc"), VALUES, min_size=1), VALUES, st.sampled_from([None, 0, 2, "\t"])
)
def test_any_json_keeps_its_other_values_and_its_layout(document, value, indent):
    text = JsonText(json.dumps(document, indent=indent), comments=True)
    added = text.with_value(("new", "list", 0), value)
    assert json.loads(added.text) == document | {"new": {"list": [value]}}
    assert added.without(("new", "list", 0)).text == text.text
    for key in document:
        assert json.loads(text.without((key,)).text) == {k: v for k, v in document.items() if k != key}


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere file names are always Unicode")
def test_a_home_that_no_settings_file_can_name_is_refused(cli, tmp_path):
    ran = cli("--home", tmp_path / "caf\udce9", "connect", "codex")
    assert (ran.status, "caf<0xE9> is not UTF-8" in ran.err, list(Path().iterdir())) == (1, True, [])


def test_without_the_mcp_extra_connect_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert 'pip install ".[mcp]"' in cli("connect", "codex").out
