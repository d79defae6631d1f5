import gc
import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from skilltrail import SkillManager, SkillRepository
from skilltrail.adapters.cli.main import run
from tests.support import MEMORY_DISK, Ran, has_roomy_memory_disk
from tests.systems import IS_WINDOWS, makes_links

# `--hypothesis-profile=long` asks for the longer run.
settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=2_000)
settings.load_profile("quick")


def pytest_configure():
    # Many container images set this, and then each of the tests' processes compiles the package anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    gc.set_threshold(100_000)
    # Git would start a second process after each commit and fetch, to see whether to tidy up.
    os.environ |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "maintenance.auto", "GIT_CONFIG_VALUE_0": "0"}
    # The tests make thousands of stores, and would spend a fifth of their time waiting for the disk.
    if "TMPDIR" not in os.environ and has_roomy_memory_disk():
        os.environ["TMPDIR"] = tempfile.tempdir = MEMORY_DISK


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests also wait for servers and browsers."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_finish():
    """What the tests import lives to the end, so the garbage collector need not look through it again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a user's folder, a working folder and a Skilltrail home of its own."""
    for variable in list(os.environ):
        if variable.startswith(("SKILL_", "SKILLTRAIL_", "PRAISONAI_")) or variable in ("EDITOR", "VISUAL"):
            monkeypatch.delenv(variable)
    for folder in ("user", "work"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "user"))
    monkeypatch.setenv("SKILLTRAIL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SKILLTRAIL_ACTOR", "user:ada")
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def skip_where_a_link_cannot_be_made(tmp_path, monkeypatch):
    """It comes after `tmp_path`, for which pytest makes a link of its own."""
    if not makes_links():
        monkeypatch.setattr(Path, "symlink_to", lambda *_, **__: pytest.skip("This system makes no links."))


@pytest.fixture(autouse=IS_WINDOWS)
def text_files_as_on_linux(monkeypatch):
    """Otherwise a test's text would be saved in a code page and with CRLF. The product writes bytes."""
    read, write = Path.read_text, Path.write_text

    def read_text(path, encoding="utf-8", errors=None):
        return read(path, encoding, errors)

    def write_text(path, text, encoding="utf-8", errors=None, newline="\n"):
        return write(path, text, encoding, errors, newline)

    monkeypatch.setattr(Path, "read_text", read_text)
    monkeypatch.setattr(Path, "write_text", write_text)


@pytest.fixture
def repository():
    with SkillRepository() as opened:
        yield opened


@pytest.fixture
def manager():
    with SkillManager() as opened:
        yield opened


@pytest.fixture
def agent():
    with SkillManager(actor="agent:bot") as opened:
        yield opened


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return call
