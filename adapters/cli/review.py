"""Reviewing the queue in the terminal, with single keys or with lines from a pipe."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.changes import say_outcome
from skilltrail.adapters.cli.editor import edited
from skilltrail.adapters.cli.output import say, say_error, styled
from skilltrail.adapters.cli.proposals import say_proposal
from skilltrail.domain.errors import AlreadyDecidedError, InvalidInputError, SkillError
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import Preview

QUIT = "quit"
# Each choice, with its key.
_KEYS = {
    "approve": "a",
    "edit": "e",
    "comment": "c",
    "request-changes": "x",
    "reject": "r",
    "skip": "s",
    QUIT: "q",
}
_END_OF_INPUT = ("", "\x04")


class Keyboard:
    """A reviewer's answers at a terminal, each a single key."""

    def choose(self, show: Callable[[], None], prompt: str, choices: Sequence[str]) -> str:
        """The choice whose key is pressed. What was typed before `show` began is dropped."""
        with _key_by_key() as read:
            show()
            click.echo(styled(prompt, bold=True), nl=False)
            # An arrow key or a paste comes as several characters at once, and so matches nothing.
            keys = {_KEYS[choice]: choice for choice in choices} | dict.fromkeys(_END_OF_INPUT, QUIT)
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
    """Answers from a pipe, each a line with a key or its word. A text follows it, or is the next line."""

    def __init__(self) -> None:
        self._rest = ""

    def choose(self, show: Callable[[], None], prompt: str, choices: Sequence[str]) -> str:
        show()
        say(prompt)
        line = next(filter(str.strip, sys.stdin), QUIT).lstrip("\ufeff").strip()
        word, _, self._rest = line.partition(" ")
        for choice in choices:
            if word.lower() in (choice, _KEYS[choice]):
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


class ReviewSession:
    """A pass through some proposals. A failed decision ends it, unless `again` shows the proposal anew."""

    def __init__(self, repository: SkillRepository, keyboard: Keyboard, *, again: bool) -> None:
        self._repository = repository
        self._keyboard = keyboard
        self._again = again
        # Why the proposal is shown again. It goes below the diff, where it is seen.
        self._problem: str | None = None
        self._outcomes: Counter[str] = Counter()

    def run(self, ids: Sequence[str]) -> None:
        """Shows each proposal and takes a decision, then prints the totals."""
        try:
            for number, proposal_id in enumerate(ids, 1):
                if not self._review(proposal_id, f"{number} of {len(ids)}"):
                    break
        finally:
            approved, rejected = self._outcomes["applied"], self._outcomes["rejected"]
            waiting = len(self._repository.pending_ids())
            say()
            say(f"{approved} approved, {rejected} rejected, {waiting} still pending.")

    def _review(self, proposal_id: str, place: str) -> bool:
        """Whether to go on."""
        self._problem = None
        while True:
            try:
                preview = self._repository.preview(proposal_id)
            except AlreadyDecidedError as error:
                say(str(error), colour="yellow")
                return True
            if (choice := self._choose(preview, place)) in ("skip", QUIT):
                return choice != QUIT
            with self._keeping_problem():
                if self._decide(choice, preview):
                    return True

    @contextmanager
    def _keeping_problem(self) -> Iterator[None]:
        try:
            yield
        except (SkillError, click.ClickException) as error:
            if not self._again:
                raise
            self._problem = str(error)

    def _choose(self, preview: Preview, place: str) -> str:
        """Takes comments until another choice is made."""
        proposal, may_decide = preview.proposal, self._repository.actor.may("decide")
        refusal = self._repository.approval_refusal(proposal.id) if may_decide else None
        possible = {
            "approve": may_decide and not refusal,
            "edit": may_decide and bool(preview.editable_files()),
            "request-changes": may_decide,
            "reject": may_decide,
        }
        choices = [choice for choice in _KEYS if possible.get(choice, True)]
        labels = {choice: f"[{_KEYS[choice]}]{choice[1:]}" for choice in choices}
        if possible["edit"] and self._may_approve_own_edit(preview):
            labels["edit"] += " and approve"
        if may_decide:
            labels["request-changes"] = "[x] request changes"
        prompt = f"{proposal.name}: {', '.join(labels.values())}? "
        show: Callable[[], None] = partial(self._show, preview, place, None if proposal.stale else refusal)
        while (choice := self._keyboard.choose(show, prompt, choices)) == "comment":
            with self._keeping_problem():
                self._comment(preview)
            show = self._say_problem
        return choice

    def _show(self, preview: Preview, place: str, refusal: str | None) -> None:
        say()
        say(f"--- {place} ".ljust(72, "-"), colour="cyan")
        say_proposal(preview, self._repository, at_prompt=True)
        if refusal:
            say(refusal, colour="yellow")
        self._say_problem()

    def _say_problem(self) -> None:
        say()
        if self._problem:
            say_error(self._problem)
            self._problem = None

    def _comment(self, preview: Preview) -> None:
        text, proposal = self._keyboard.ask("Comment (begin with FILE:LINE for a line): "), preview.proposal
        if not text:
            return
        place = re.fullmatch(r"(?P<path>.+?):(?P<line>\d+):?\s+(?P<text>.+)", text)
        if place and place["path"] in (*preview.before, *preview.after):
            path, line = place["path"], int(place["line"])
            self._repository.comment(proposal.id, place["text"], path=path, line=line, shown=proposal.version)
        else:
            self._repository.comment(proposal.id, text)
        say(f"Commented on {proposal.id}.")

    def _decide(self, choice: str, preview: Preview) -> bool:
        """Whether the reviewer went through with it."""
        repository, proposal, outcome = self._repository, preview.proposal, None
        if choice == "approve":
            outcome = repository.approve(proposal.id, expect=proposal.digest, shown=proposal.version)
        elif choice == "edit":
            outcome = self._edit(preview)
        elif choice == "reject":
            if (reason := self._keyboard.ask("Reason: ")) is not None:
                outcome = repository.reject(proposal.id, reason=reason or None, shown=proposal.version)
        elif (reason := self._keyboard.ask("What should change: ")) is not None:
            repository.request_changes(proposal.id, reason=reason, shown=proposal.version)
            say(f"Requested changes to {proposal.id}.")
            return True
        if outcome:
            self._outcomes[outcome.status] += 1
            say_outcome(outcome, repository)
        return outcome is not None

    def _may_approve_own_edit(self, preview: Preview) -> bool:
        rules = self._repository.review_state(preview.proposal).rules
        return rules.allows_approval_with_edit(self._repository.actor)

    def _edit(self, preview: Preview) -> Outcome | None:
        files = preview.editable_files()
        if not preview.proposal.stale:
            touched = [path for path in files if preview.after[path] != preview.before.get(path)]
            files = {path: files[path] for path in self._pick(touched or list(files))}
        with ExitStack() as drafts:
            saved = {
                path: drafts.enter_context(edited(content, path.rpartition("/")[2]))
                for path, content in files.items()
            }
            if saved == files:
                self._problem = "Nothing was changed, so nothing was approved."
                return None
            approve = self._may_approve_own_edit(preview)
            return self._repository.amend(
                preview.proposal.id, saved, expect=str(preview.seen), approve=approve
            )

    def _pick(self, paths: list[str]) -> list[str]:
        if len(paths) == 1:
            return paths
        numbered = {str(number): path for number, path in enumerate(paths, 1)}
        for number, path in numbered.items():
            say(f"{number:>3}  {path}")
        answer = self._keyboard.ask("Numbers of the files to edit [1]: ")
        numbers = [] if answer is None else answer.replace(",", " ").split() or ["1"]
        if unknown := [number for number in numbers if number not in numbered]:
            raise click.ClickException(f"There is no file {unknown[0][:20]!r}; give a number from the list.")
        return [numbered[number] for number in numbers]
