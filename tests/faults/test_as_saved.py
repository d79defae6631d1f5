"""Files and paths as people really have them give the clean result, on any system."""

import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from skilltrail import SkillManager
from tests.faults.probes import command
from tests.support import BODY, skill_text, skilltrail, write_skill

TEXT = "Déployez « l'image », 部署, развернуть."
PLACES = ["with spaces", "what?mode=ro#50%25", "[a]*{b}+c", "it's", unicodedata.normalize("NFD", "café 技能")]
if sys.platform == "win32":
    PLACES = [name.replace("?", "").replace("*", "") for name in PLACES]
if sys.platform == "linux":
    PLACES.append(os.fsdecode(b"latin-\xe9"))
JOB = [
    "init",
    "import source --approve",
    "sync --to synced",
    "patch deploy 30 60",
    "pending",
    "diff deploy",
    "approve deploy",
    *(f"{line} --json" for line in ("list", "show deploy", "search image", "status", "log", "sync")),
    *("list", "show deploy", "status", "lint", "blame deploy", "stats", "checkout out", "export deploy"),
    "backup copy.jsonl",
    "--home other load copy.jsonl",
    "connect claude-code",
    "create spare --content Text. --approve",
    "purge spare --yes",
    "rebuild",
    "verify",
]


def start_in(place, monkeypatch):
    write_skill(place / "work/source", "deploy", BODY + TEXT, files={"assets/é 图.txt": TEXT})
    monkeypatch.chdir(place / "work")
    monkeypatch.setenv("SKILLTRAIL_HOME", str(place / "home"))


def assert_job_is_done():
    assert TEXT in Path("synced/deploy/SKILL.md").read_text("utf-8")
    assert Path("synced/deploy/assets/é 图.txt").read_text("utf-8") == TEXT
    with SkillManager() as manager:
        assert manager.get_instructions("deploy") == BODY.replace("30", "60") + TEXT
        assert manager.to_prompt().encode()
        assert manager.list_pending() == []


@pytest.mark.parametrize("name", PLACES, ids=ascii)
def test_the_whole_job_runs_under_any_folders_name(tmp_path, monkeypatch, name):
    start_in(tmp_path / name, monkeypatch)
    # A harness's settings are JSON, which cannot name a home whose path is not Unicode.
    for line in JOB if name.isprintable() else [line for line in JOB if not line.startswith("connect")]:
        assert (ran := command(line)).status == 0, (line, ran)
    assert_job_is_done()


WITHOUT_UNIX = """
import os, signal, sys, types
import click._termui_impl  # It goes by the platform itself.
sys.modules.update(dict.fromkeys("fcntl grp pty pwd resource termios tty".split()))
for name in "fork getuid geteuid getgid chown fchmod mkfifo register_at_fork setsid statvfs uname".split():
    delattr(os, name)
del os.O_NONBLOCK, os.O_NOFOLLOW, signal.SIGKILL, signal.SIGURG, signal.SIGALRM, signal.SIGPIPE
import shutil
shutil._use_fd_functions = False  # As on Windows.
for name in ("SKILLTRAIL_ACTOR", "LOGNAME", "USER", "LNAME", "USERNAME"):
    os.environ.pop(name, None)
from skilltrail.projections.folders import atomic
atomic.GRACE_SECONDS, atomic.sys = 0, types.SimpleNamespace(platform="win32")
"""
RUN_THE_JOB = """
import sys
from skilltrail.adapters.cli.main import main
for line in sys.argv[1:]:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as end:
        assert not end.code, line
"""


@pytest.mark.skipif(os.name != "posix", reason="takes away what only Unix has")
@pytest.mark.parametrize(
    ("prelude", "variables"),
    [(WITHOUT_UNIX, {}), ("", {"LC_ALL": "C"}), ("", {"PYTHONIOENCODING": "cp1252"})],
    ids=["no Unix modules", "C locale", "Windows code page"],
)
def test_the_whole_job_runs_on_a_plainer_system(tmp_path, monkeypatch, prelude, variables):
    start_in(tmp_path / "place", monkeypatch)
    program = [sys.executable, "-c", prelude + RUN_THE_JOB, *JOB]
    done = subprocess.run(program, env=os.environ | variables, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    assert_job_is_done()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere file names are always Unicode")
def test_a_locale_that_cannot_spell_a_files_name_leaves_its_folder_alone(tmp_path, monkeypatch):
    start_in(tmp_path, monkeypatch)
    command("import source --approve")
    ran = skilltrail("rebuild", env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert (ran.status, "set PYTHONUTF8=1" in ran.err) == (0, True)
    assert (command("verify").status, command("pending --json").json) == (0, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("saved", "sent"), [("\r\n", "\n"), ("\n", "\r\n"), ("\r\n", "\r\n")])
def test_an_edit_of_the_whole_text_keeps_the_files_encoding_and_line_ends(manager, encoding, saved, sent):
    text, document = skill_text("deploy", BODY + TEXT), write_skill("source", "deploy") / "SKILL.md"
    document.write_bytes(text.replace("\n", saved).encode(encoding))
    manager.discover("source")
    assert manager.edit_skill("deploy", text.replace("\n", sent))["status"] == "unchanged"
    manager.edit_skill("deploy", text.replace("30", "60").replace("\n", sent), propose=False)
    assert document.read_bytes() == text.replace("30", "60").replace("\n", saved).encode(encoding)


@pytest.mark.parametrize("owners", ["user:ada,user:bob", "user:ada, user:bob", "@ada"])
def test_owners_as_another_tool_lists_them_are_refused_with_the_cause(repository, owners):
    ran = command(f"policy owners deploy {owners}")
    assert (ran.status, "with no '@' or comma" in ran.err, repository.policy().owners) == (1, True, {})
