"""A reviewer's answers: single keys at a terminal, and lines from a pipe."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click

from skilltrail.adapters.cli.output import say, styled
from skilltrail.domain.errors import InvalidInputError

QUIT = "quit"
_END_OF_INPUT = ("", "\x04")


class Keyboard:
    def choose(self, show: Callable[[], None], prompt: str, choices: Sequence[str]) -> str:
        """The choice whose first letter is pressed. What was typed before `show` began is dropped."""
        with _key_by_key() as read:
            show()
            click.echo(styled(prompt, bold=True), nl=False)
            # An arrow key or a paste comes as several characters at once, and so matches nothing.
            keys = {choice[0]: choice for choice in choices} | dict.fromkeys(_END_OF_INPUT, QUIT)
            while (choice := keys.get((typed := read()).strip() or typed)) is None:
                pass
        say(choice)
        return choice

    def ask(self, prompt: str) -> str | None:
        """A line of text, or None at the end of the input."""
        click.echo(styled(prompt, bold=True), nl=False)
        line = sys.stdin.readline()
        return line.strip() if line else None


class Pipe(Keyboard):
    """Each line is a key or its word. A reason can follow `r` on the same line, or on the next."""

    def __init__(self) -> None:
        self._rest = ""

    def choose(self, show: Callable[[], None], prompt: str, choices: Sequence[str]) -> str:
        show()
        say(prompt)
        line = next(filter(str.strip, sys.stdin), QUIT).lstrip("\ufeff").strip()
        word, _, self._rest = line.partition(" ")
        for choice in choices:
            if word.lower() in (choice, choice[0]):
                return choice
        # Going on would give every later answer to the wrong proposal.
        raise InvalidInputError(
            f"{word[:40]!r} is not an answer here; give one a line: {', '.join(choices)}."
        )

    def ask(self, prompt: str) -> str | None:
        return self._rest.strip() or sys.stdin.readline().strip()


@contextmanager
def _key_by_key() -> Iterator[Callable[[], str]]:
    if sys.platform == "win32":
        yield click.getchar
        return
    import termios
    import tty

    # click.getchar would drop a key that is pressed while the proposal is being printed.
    terminal = sys.stdin.fileno()
    before = termios.tcgetattr(terminal)
    try:
        tty.setcbreak(terminal, termios.TCSAFLUSH)
        yield lambda: os.read(terminal, 4096).decode(errors="replace")
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, before)
