import os
import tempfile
from pathlib import Path

import pytest

from skilltrail.projections.folders import atomic
from tests.support import MEMORY_DISK


@pytest.fixture(autouse=True)
def outside_any_harness(monkeypatch):
    for variable in [it for it in os.environ if it.startswith(("CLAUDE_", "CODEX_", "COPILOT_"))]:
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr(atomic, "GRACE_SECONDS", 0)


@pytest.fixture
def other_device(tmp_path):
    usable = [it for it in (MEMORY_DISK, "/var/tmp") if os.access(it, os.W_OK)]
    if not (others := [it for it in usable if os.stat(it).st_dev != tmp_path.stat().st_dev]):
        pytest.skip("There is no second device to write to.")
    with tempfile.TemporaryDirectory(dir=others[0]) as folder:
        yield Path(folder)


@pytest.fixture(params=["one device", "two devices"])
def anywhere(request, tmp_path):
    """A folder to sync to, on the device of the home and on another."""
    return (tmp_path if request.param == "one device" else request.getfixturevalue("other_device")) / "skills"
