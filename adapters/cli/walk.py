"""Walking through proposals in the terminal, and deciding each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.changes import say_outcome
from skilltrail.adapters.cli.editor import edited
from skilltrail.adapters.cli.keyboard import QUIT, Keyboard
from skilltrail.adapters.cli.output import complain, say
from skilltrail.adapters.cli.proposals import say_proposal
from skilltrail.domain.errors import AlreadyDecidedError, SkillError
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.service.previews import Preview

_LABELS = {
    "approve": "[a]pprove",
    "edit": "[e]dit and approve",
    "reject": "[r]eject",
    "skip": "[s]kip",
    QUIT: "[q]uit",
}


class Walk:
    """With `again`, a proposal whose decision fails is shown anew. Without, the failure ends the walk."""

    def __init__(self, repository: SkillRepository, keyboard: Keyboard, *, again: bool) -> None:
        self._repository = repository
        self._keyboard = keyboard
        self._again = again
        # Why the proposal is shown again. It goes below the diff, where it is seen.
        self._setback: str | None = None
        self._outcomes: Counter[str] = Counter()

    def through(self, ids: Sequence[str]) -> None:
        try:
            for number, proposal_id in enumerate(ids, 1):
                if not self._visit(proposal_id, f"{number} of {len(ids)}"):
                    break
        finally:
            approved, rejected = self._outcomes["applied"], self._outcomes["rejected"]
            waiting = len(self._repository.pending_ids())
            say()
            say(f"{approved} approved, {rejected} rejected, {waiting} still pending.")

    def _visit(self, proposal_id: str, place: str) -> bool:
        """Whether to go on."""
        self._setback = None
        while True:
            try:
                preview = self._repository.preview(proposal_id)
            except AlreadyDecidedError as error:
                say(str(error), colour="yellow")
                return True
            choices = _choices(preview)
            prompt = f"{preview.proposal.name}: {', '.join(_LABELS[choice] for choice in choices)}? "
            choice = self._keyboard.choose(partial(self._show, preview, place), prompt, choices)
            if choice in ("skip", QUIT):
                return choice != QUIT
            try:
                outcome = self._decide(choice, preview)
            except (SkillError, click.ClickException) as error:
                if not self._again:
                    raise
                self._setback = str(error)
                continue
            if outcome:
                self._outcomes[outcome.status] += 1
                say_outcome(outcome, self._repository)
                return True

    def _show(self, preview: Preview, place: str) -> None:
        say()
        say(f"--- {place} ".ljust(72, "-"), colour="cyan")
        say_proposal(preview, self._repository)
        say()
        if self._setback:
            complain(self._setback)
            self._setback = None

    def _decide(self, choice: str, preview: Preview) -> Outcome | None:
        proposal = preview.proposal
        if choice == "approve":
            return self._repository.approve(proposal.id, expect=proposal.digest, shown=proposal.version)
        if choice == "edit":
            return self._edit(preview)
        reason = self._keyboard.ask("Reason: ")
        return None if reason is None else self._repository.reject(proposal.id, reason=reason or None)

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
                self._setback = "Nothing was changed, so nothing was approved."
                return None
            return self._repository.amend(preview.proposal.id, saved, expect=str(preview.seen), approve=True)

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


def _choices(preview: Preview) -> list[str]:
    possible = {"approve": not preview.proposal.stale, "edit": bool(preview.editable_files())}
    return [choice for choice in _LABELS if possible.get(choice, True)]
