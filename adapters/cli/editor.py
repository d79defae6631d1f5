"""Letting a person write in their own editor."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from skilltrail.adapters.cli.output import say
from skilltrail.domain.errors import InvalidInputError, SkillError


@contextmanager
def edited(content: bytes, name: str) -> Iterator[bytes]:
    """The content as it was saved. If the block refuses it, the file is kept, and the error says where."""
    if not sys.stdin.isatty() and not (os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise InvalidInputError(
            "There is no text, and no editor to write it in; give the text, or set EDITOR."
        )
    descriptor, path = tempfile.mkstemp(prefix="skilltrail-", suffix=f"-{name}")
    with open(descriptor, "wb") as file:
        file.write(content)
    try:
        click.edit(filename=path)
        yield Path(path).read_bytes()
    except (SkillError, click.ClickException, KeyboardInterrupt) as error:
        if Path(path).read_bytes() == content:
            os.unlink(path)
        elif isinstance(error, KeyboardInterrupt):
            say(f"Your text is kept in {path}", err=True)
        else:
            raise InvalidInputError(f"{error} Your text is kept in {path}") from error
        raise
    os.unlink(path)
