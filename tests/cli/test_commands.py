import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.editors import replacing
from tests.support import BODY, files_under, skilltrail
from tests.systems import EXECUTABLE


@pytest.fixture
def deploy(cli):
    assert cli("create", "deploy", "--content", BODY, "--approve").status == 0


def test_an_agent_proposes_in_one_process_and_a_person_approves_in_another(home, cli, deploy):
    proposal = skilltrail("--actor", "agent:bot", "patch", "deploy", "30", "60", "--json").json
    assert skilltrail("--actor", "agent:bot", "approve", proposal["id"]).status == 1
    assert "+Wait 60 seconds." in cli("diff", proposal["id"]).out
    assert skilltrail("approve", proposal["id"]).status == 0

    entries = cli("log", "deploy", "--json").json_lines[-3:]
    assert [entry["actor"] for entry in entries] == ["agent:bot", "user:ada", "agent:bot"]
    before = files_under(home / "skills")
    shutil.rmtree(home / "skills")
    cli("rebuild")
    assert files_under(home / "skills") == before


def test_each_id_gets_a_result_when_one_fails(cli):
    a, c = (cli("create", name, "--content", BODY, "--json").json["id"] for name in "ac")
    ran = cli("approve", a, "skl-00000000", c, "--json")
    assert (ran.status, [result["success"] for result in ran.json]) == (1, [True, False, True])


def test_every_change_has_a_command(cli, deploy, home):
    Path("run.sh").write_text("echo")
    for arguments in (
        ("edit", "deploy", "--content", "New."),
        ("write-file", "deploy", "scripts/run.sh", "--file", "run.sh", "--executable"),
        ("remove-file", "deploy", "scripts/run.sh"),
        ("rollback", "deploy"),
        ("archive", "deploy"),
        ("restore", "deploy"),
    ):
        assert cli(*arguments, "--approve").status == 0
    assert files_under(home / "skills/deploy")["scripts/run.sh"] == (b"echo", EXECUTABLE)
    assert cli("list", "--json").json[0]["revision"] == 5
    cli("delete", "deploy", "--approve")
    assert [skill["name"] for skill in cli("list", "--archived", "--json").json] == ["deploy"]


def test_content_can_come_through_a_pipe(cli):
    assert skilltrail("create", "deploy", "--approve", input=BODY).status == 0
    assert cli("show", "deploy").out.endswith(BODY)


def test_edit_opens_the_editor_and_keeps_text_that_is_refused(deploy, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("EDITOR", replacing("30", "60"))
    assert skilltrail("edit", "deploy", "--approve", input="").status == 0
    assert "Wait 60" in cli("show", "deploy").out
    monkeypatch.setenv("EDITOR", replacing("deploy", "other"))
    assert "name: other" in Path(skilltrail("edit", "deploy", input="").err.split()[-1]).read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        ("show", "missing"),
        ("approve", "nothing"),
        ("import", "/no/such/folder"),
        ("patch", "deploy"),
        ("nonsense",),
    ],
)
def test_an_error_is_one_line_on_standard_error(cli, arguments):
    ran = cli(*arguments)
    assert (ran.status > 0, ran.out, ran.err.count("\n")) == (True, "", 1)


def test_nothing_in_a_skill_sends_escapes_to_the_terminal(cli):
    evil = "\x1b]0;owned\x07\x9b2J"
    cli("create", "evil", "--content", f"Text {evil}", "--reason", evil, "--approve")
    cli("patch", "evil", "Text", f"More {evil}", "--reason", evil)
    for arguments in (["show", "evil"], ["list"], ["pending"], ["diff", "evil"], ["log"], ["show", evil]):
        ran = cli(*arguments)
        assert "owned" in ran.out + ran.err
        assert not set("\x1b\x07\x9b") & set(ran.out + ran.err)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_init_keeps_generated_files_out_of_git(cli):
    subprocess.run(["git", "init", "-q"], check=True)
    cli("init")
    cli("create", "deploy", "--content", BODY, "--approve")
    untracked = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], text=True)
    assert Path(".skilltrail/skills/deploy/SKILL.md").exists()
    assert untracked.split() == [".skilltrail/.gitignore", ".skilltrail/project-id"]


def test_the_demo_runs_in_a_home_of_its_own(cli, home):
    ran = cli("demo")
    assert (ran.status, home.exists()) == (0, False)
    for moment in (
        "only a person can approve",
        "+# Release notes",
        "skill:invoked",
        "rolled_back",
        "Worse: 67% to 33% on 6 cases, 3 runs a side. Cases that broke: flag, config.",
        "Rejected",
        "Better: 67% to 100%",
        "release-notes@5 by agent:publisher in production",
        "byte for byte",
    ):
        assert moment in ran.out


def test_delete_says_whether_the_skill_can_come_back(cli):
    cli("create", "notes", "--content", "Write it down.", "--approve")
    assert cli("delete", "notes", "--approve").out.endswith("Archived notes.\n")
    assert cli("delete", "notes", "--hard", "--approve").out.endswith("Deleted notes.\n")


def test_a_pending_record_says_what_was_proposed_and_where_it_would_land(cli, home):
    cli("create", "notes", "--content", "Write it down.", "--category", "office")
    payload = cli("pending", "--json").json[0]["payload"]
    assert payload.pop("content").endswith("Write it down.\n")
    assert payload == {"category": "office", "base_dir": str(home / "skills")}
