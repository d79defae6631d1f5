"""What a test needs of the system, where Windows or Wine lacks it."""

import os
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

IS_WINDOWS = sys.platform == "win32"
# What the disk says of a file that was written as executable.
EXECUTABLE = not IS_WINDOWS


def not_on_windows(reason):
    return pytest.mark.skipif(IS_WINDOWS, reason=reason)


needs_executable_bit = not_on_windows("Windows' files have no executable bit.")
needs_permissions = not_on_windows("Windows' files have no Unix permissions.")
needs_any_file_name = not_on_windows("Windows allows no such name for a file.")
needs_case_sensitivity = not_on_windows("On Windows, names that differ only in case are one file.")
needs_posix_shell = not_on_windows("The command is written for a POSIX shell.")
needs_signals = not_on_windows("Windows cannot send a process this signal.")
needs_change_time = not_on_windows("Python on Windows gives no time of a file's last change.")
needs_terminal = not_on_windows("Windows has no pseudo-terminals of Unix's kind.")
needs_fork = not_on_windows("Windows has no fork().")


def native(text):
    """Text with paths in it, as this system spells them."""
    return text.replace("/", os.sep)


def remove_repository(folder):
    """Git's objects are read-only, and Windows removes no such file."""
    for path in Path(folder).rglob("*"):
        if path.is_file() and not path.is_symlink():
            path.chmod(0o600)
    shutil.rmtree(folder)


def names_unchecked():
    """Lets in a name that Windows cannot have, as the first release did."""
    return mock.patch("skilltrail.domain.paths._RESERVED", re.compile("(?!)"))


@cache
def makes_links():
    """Windows does only in Developer Mode. Wine 8 says that it has made one, and has not."""
    with tempfile.TemporaryDirectory() as folder, suppress(OSError):
        (link := Path(folder, "link")).symlink_to("target")
        return link.is_symlink()
    return False
