"""Command lines for the platform's own shell."""

import shlex
import subprocess
import sys


def shell_line(*words: str) -> str:
    """The words, quoted where they need it."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
