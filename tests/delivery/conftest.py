import os
import tempfile
from pathlib import Path

import pytest

from skilltrail.projections.folders import atomic


@pytest.fixture(autouse=True)
def outside_any_harness(monkeypatch):
    for variable in [it for it in os.environ if it.startswith(("CLAUDE_", "CODEX_", "COPILOT_"))]:
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr(atomic, "GRACE_SECONDS", 0)


@pytest.fixture
def other_device(tmp_path):
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:
        pytest.skip("There is no second device to write to.")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.fixture(params=["one device", "two devices"])
def anywhere(request, tmp_path):
    """A folder to sync to, on the device of the home and on another."""
    return (tmp_path if request.param == "one device" else request.getfixturevalue("other_device")) / "skills"
