"""Command lines for the platform's own shell."""

import re
import shlex
import subprocess
import sys


def shell_line(*words: str) -> str:
    """The words, quoted where they need it."""
    return " ".join(map(_for_cmd, words)) if sys.platform == "win32" else shlex.join(words)


def _for_cmd(word: str) -> str:
    """`list2cmdline` quotes for the program alone, but cmd also ends a word at the `&` of `R&D`."""
    quoted = subprocess.list2cmdline([word])
    return re.sub(r'^([^"]*[&|<>^(),;=][^"]*?)(\\*)$', r'"\1\2\2"', quoted)
