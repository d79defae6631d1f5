"""A home that is read-only, or on a full disk."""

import ctypes
import errno
import os
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from skilltrail import SkillManager, SkillRepository
from tests.faults.probes import apart, command, reads_work_and_writes_say, serves

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's permissions and limits")


def obey_permissions():
    """Root does too, once it has no capabilities."""
    header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, nothing) == 0


def set_writable(home, writable):
    subprocess.run(["chmod", "-R", "u+w" if writable else "a-w", home], check=True)


def in_a_read_only_home():
    obey_permissions()
    reads_work_and_writes_say("is read-only")


@pytest.mark.parametrize("owner_is_running", [False, True])
def test_a_read_only_home_is_read_and_a_write_says_why_not(stocked, home, owner_is_running):
    with SkillRepository() as owner:
        owner.create("fresh", "Only in the write-ahead log, while its owner runs.")
        if not owner_is_running:
            owner.close()
        set_writable(home, False)
        apart(in_a_read_only_home)


def following_the_owner(home):
    obey_permissions()
    set_writable(home, False)
    with SkillManager() as reader:
        assert serves(reader)
        set_writable(home, True)
        assert command("approve deploy").status == 0
        set_writable(home, False)
        assert reader.reload()["changed"] == ["deploy"]
        set_writable(home, True)
        assert reader.create_skill("new", "Text.")["success"]


def test_a_reader_of_a_read_only_home_sees_later_approvals_and_writes_once_it_may(stocked, home):
    apart(following_the_owner, home)


@pytest.fixture
def small_disk(stocked, home):
    moved = home.rename(home.with_name("moved"))
    home.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "none", home]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user may not mount a small disk")
    shutil.copytree(moved, home, dirs_exist_ok=True)
    yield home / "filler"
    subprocess.run(["umount", "--lazy", home], check=True)


def fill(filler):
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)), filler.open("ab") as file:
        file.write(bytes(2**21))


def test_a_full_disk_is_read_and_a_write_says_why_not(small_disk):
    fill(small_disk)
    reads_work_and_writes_say("disk is full")
    small_disk.unlink()
    assert command("approve deploy").status == command("verify").status == 0


def test_a_disk_that_fills_at_any_point_of_a_change_loses_nothing(small_disk, manager):
    acknowledged = []
    for pages in range(0, 120, 3):
        fill(small_disk)
        os.truncate(small_disk, max(0, small_disk.stat().st_size - 4096 * pages))
        path = f"assets/{pages}"
        answer = manager.write_file("spare", path, f"{pages:9000}", propose=False)
        assert answer["success"] or "disk is full" in answer["error"]
        acknowledged += [path] * answer["success"]
        manager.close()
        with suppress(FileNotFoundError):
            small_disk.unlink()
    manager.reload()
    assert 0 < len(acknowledged) < 40
    assert set(manager.repository.files("spare")) == {"SKILL.md", *acknowledged}
    assert manager.history(actor="disk") == []
    assert command("verify").status == 0


def under_a_limit_on_file_size():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    reads_work_and_writes_say("limit on file size")


def test_a_limit_on_file_size_is_named_and_changes_nothing(stocked):
    before = command("verify")
    apart(under_a_limit_on_file_size)
    assert command("verify") == before
