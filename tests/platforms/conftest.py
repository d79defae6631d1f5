import pytest

from skilltrail.projections.folders import atomic, integrity, scan


@pytest.fixture
def as_on_windows(monkeypatch):
    """From when it is called, the disk's executable bit means nothing, and some names cannot be written."""

    def start():
        monkeypatch.setattr(scan, "HAS_EXECUTABLE_BIT", False)
        monkeypatch.setattr(integrity, "HAS_EXECUTABLE_BIT", False)
        monkeypatch.setattr(atomic, "HAS_RESERVED_NAMES", True)

    return start
