"""Printing. Everything passes through here, so that no skill or reason can send escapes to the terminal."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Container, Iterable, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click

from skilltrail.domain.actors import is_agent
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.text.display import visible
from skilltrail.lazy import orjson

if TYPE_CHECKING:
    from skilltrail.domain.text.diff import Line

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def say(line: str = "", *, colour: str | None = None, bold: bool = False, err: bool = False) -> None:
    """Prints one line. A line break inside it is spelled out like any other control character."""
    click.echo(styled(line, colour, bold=bold), err=err)


def styled(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    """Text with its control characters spelled out, in colour unless NO_COLOR is set."""
    text = visible(text)
    if (colour or bold) and not os.environ.get("NO_COLOR"):
        return click.style(text, fg=colour, bold=bold or None)
    return text


def say_text(text: str) -> None:
    """Prints several lines."""
    click.echo("\n".join(map(visible, text.replace("\r\n", "\n").removesuffix("\n").split("\n"))))


def say_diff(diff: str) -> None:
    """Prints a unified diff in colour."""
    for line in diff.split("\n")[:-1]:
        say(line, colour=_DIFF_COLOURS.get(line[:1]))


def say_line_of_diff(line: Line) -> None:
    """Prints a line in colour, with the words that changed in reverse."""
    colour = _DIFF_COLOURS.get(line.sign)
    parts = [(line.sign, False), *(line.segments or [(line.text, False)])]
    click.echo("".join(click.style(visible(text), fg=colour, reverse=mark or None) for text, mark in parts))


def has_colour() -> bool:
    """Whether standard output shows colours."""
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def say_json(value: object) -> None:
    """Prints one line of JSON."""
    try:
        text = _escaped(orjson.dumps(value).decode())
    except orjson.JSONEncodeError:  # A path that is not Unicode.
        text = json.dumps(value)
    click.echo(text.encode())


def say_result(as_json: bool, value: object, *lines: str) -> None:
    """Prints the value for --json, and otherwise the lines."""
    if as_json:
        say_json(value)
    for line in () if as_json else lines:
        say(line)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]], measured: int | None = None) -> None:
    """Prints a table whose columns fit the first `measured` rows, or all. Only that many are held at once.

    A row can have one more cell than the header: a note, which goes on a line of its own beneath it.
    """
    cells = (["" if cell is None else visible(one_line(str(cell))) for cell in row] for row in rows)
    first = list(islice(cells, measured))
    widths = [max(map(len, column)) for column in zip(header, *first, strict=False)]
    lines = (
        "  ".join(map(str.ljust, row, widths)).rstrip()
        + "".join(f"\n{' ' * widths[0]}    ({note})" for note in row[len(header) :] if note)
        for row in chain([header], first, cells)
    )
    say(next(lines), bold=True)
    while page := list(islice(lines, measured)):
        click.echo("\n".join(page))


def say_notice(message: str) -> None:
    """Prints a warning on standard error."""
    say(one_line(message), colour="yellow", err=True)


def say_error(message: str) -> None:
    """Prints a failure on standard error, with any credential redacted."""
    say(f"Error: {one_line(redact_text(message))}", err=True)


def one_line(text: str, limit: int | None = None) -> str:
    """Text with its white space folded, cut to `limit` characters."""
    text = " ".join(text.split())
    return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"


def without_credentials(store: str) -> str:
    """A store's address. Credentials can stand before the host, and in the query."""
    url = urlsplit(store)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}" if url.scheme else store


def short_time(timestamp: str) -> str:
    """A timestamp to the second."""
    return f"{timestamp[:10]} {timestamp[11:19]}Z"


def _escaped(text: str) -> str:
    """JSON allows some characters raw that a terminal would obey or hide."""
    if text.isprintable():
        return text
    unseen = (character for character in set(text) if visible(character) != character)
    return text.translate({ord(character): json.dumps(character)[1:-1] for character in unseen})


def label_of(key: SkillKey, actor: str, shared: Container[str] = ()) -> str:
    """A skill's name, with its scope if that is another agent's, or if the name is among the `shared`."""
    is_anothers = is_agent(key.scope) and key.scope != actor
    return str(key) if is_anothers or key.name in shared else key.name
