import shlex
import sys

_REPLACE = """
import pathlib, re, sys
file = pathlib.Path(sys.argv[3])
file.write_text(re.sub(sys.argv[1], sys.argv[2], file.read_text()), newline="")
"""


def replacing(pattern, text):
    """A value for EDITOR: an editor that replaces a pattern."""
    return shlex.join([sys.executable, "-c", _REPLACE, pattern, text])
