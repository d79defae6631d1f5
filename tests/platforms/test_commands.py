"""Runners and checks that are written in Python, and so run in any system's shell."""

import socket
import sys
from pathlib import Path

import pytest

from skilltrail.adapters.shell_line import shell_line
from tests.evals.support import BODY, add_skill, cases_text
from tests.systems import IS_WINDOWS

KNOWING = """import json, os, pathlib, sys
skill = pathlib.Path(os.environ["SKILL_DIR"], "SKILL.md").read_text()
print(json.dumps({"score": int(sys.stdin.read() in skill)}))
"""
# Its child holds a connection open for as long as it lives.
WITH_A_CHILD = """import subprocess, sys
child = "import socket, time; it = socket.create_connection(('127.0.0.1', {port})); print(); time.sleep(300)"
subprocess.Popen([sys.executable, "-uc", child], stdout=subprocess.PIPE).stdout.readline()
"""


@pytest.fixture
def harmful(repository):
    add_skill(repository, cases=cases_text(["alpha"]))
    return repository.patch("words", BODY, "Be brief.\n").id


@pytest.mark.parametrize("folder", ["my tools", "R&D"])
def test_a_script_runs_from_any_folder_and_its_log_is_no_part_of_it(repository, harmful, folder):
    Path(folder).mkdir()
    Path(folder, "run.py").write_text(f"{KNOWING}open(sys.argv[1], 'a').write('ran')")
    (log := Path("runs.log").resolve()).touch()
    runner = shell_line(sys.executable, str(Path(folder, "run.py")), str(log))

    first, again = (repository.evaluate(harmful, runner=runner, self_graded=True, runs=1) for _ in range(2))

    assert (first.cases[0].baseline.run.score, first.cases[0].proposed.run.score) == (1, 0)
    assert (first.runs, again.runs) == (2, 0)


@pytest.mark.parametrize(
    ("ending", "summary"),
    [
        ("print('Done.')", "Done."),
        (r"sys.stdout.buffer.write(b'One.\r\nTwo.\r\n')", "One.\nTwo."),
        ("sys.exit(3)", "It exited with status 3."),
        ("while True: print('y' * 9999)", "It printed more than"),
    ],
)
def test_a_check_is_stopped_with_all_that_it_started(repository, harmful, ending, summary):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = WITH_A_CHILD.format(port=listener.getsockname()[1]) + ending

        done = repository.run_check(harmful, "tests", [sys.executable, "-c", code])

        assert summary in done.summary
        listener.settimeout(30)
        with listener.accept()[0] as connection:
            assert is_closed(connection)


def test_a_check_that_hangs_is_stopped(repository, harmful):
    command = [sys.executable, "-c", "import time; time.sleep(300)"]
    assert "stopped after 1 second" in repository.run_check(harmful, "tests", command, timeout=1).summary


def test_a_check_can_be_a_script_on_the_path(repository, harmful, tmp_path, monkeypatch):
    """As `npm` is, which on Windows is `npm.cmd`."""
    script = tmp_path / ("scan.cmd" if IS_WINDOWS else "scan")
    script.write_text("@echo Clean.\n" if IS_WINDOWS else "#!/bin/sh\necho Clean.\n")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert repository.run_check(harmful, "scan", ["scan"]).summary == "Clean."


def is_closed(connection):
    connection.settimeout(30)
    try:
        return not connection.recv(1)
    except ConnectionResetError:
        return True
