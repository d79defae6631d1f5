"""A command as the agent under test, and its own word as the grade."""

import os
import re
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from skilltrail.adapters.evals.processes import run_command, scratch
from skilltrail.adapters.shell_line import shell_line
from skilltrail.domain.evals.cases import Case
from skilltrail.domain.evals.exam import ExamCase
from skilltrail.domain.evals.report import EvalRun
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.tree import Files, digest_of
from skilltrail.projections.folders.scan import HAS_EXECUTABLE_BIT
from skilltrail.service.evals.runs import RunError

MAX_OUTPUT_BYTES = 2**20
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".ps1", ".bat", ".cmd", ".exe")


class CommandRunner:
    """Starts a shell's line for each run, in a fresh folder that holds the case's files."""

    chooses_skill = True

    def __init__(self, command: str) -> None:
        self._command = _anchored(command)
        self.identity = self._command + _version(self._command)

    async def answer(self, entry: ExamCase, name: str, skill: Files) -> EvalRun:
        with scratch() as place:
            finished = await run_command(
                self._command,
                place.environment(SKILL_DIR=place.skill("skill", name, skill), SKILLTRAIL_CASE=entry.case.id),
                most_bytes=MAX_OUTPUT_BYTES,
                folder=place.folder("work", entry.inputs),
                text=entry.case.prompt,
            )
        if finished.failure:
            last_words = redact_text(finished.errors.strip() or finished.output.strip())[-300:]
            raise RunError(f"{finished.failure} {last_words}".strip())
        return EvalRun(answer=finished.output)


class _LastLine(BaseModel, strict=True):
    score: float = Field(ge=0, le=1)
    tokens: int | None = Field(default=None, ge=0, lt=2**53)


class SelfGrader:
    """Takes the score from the last line that the runner printed."""

    identity = "self-graded"
    role = "runner"
    needs_criteria = False

    async def grade(self, case: Case, run: EvalRun) -> EvalRun:
        answer, _, line = run.answer.rstrip().rpartition("\n")
        try:
            stated = _LastLine.model_validate_json(line)
        except ValidationError:
            raise RunError(
                'The last line is not JSON with a score from 0 to 1, like {"score": 0.5}.'
            ) from None
        return run.model_copy(update={"answer": answer or line, **stated.model_dump()})


def _version(command: str) -> str:
    """A digest of the programs that the command names, so that a changed one gets none of the old runs."""
    programs = filter(_is_program, (Path(_unquoted(word)) for word in _WORD.findall(command)))
    digests = "".join(digest_of(path.read_bytes()) for path in programs)
    return f" (version {digest_of(digests.encode())[:12]})" if digests else ""


def _unquoted(word: str) -> str:
    return word.strip("\"'")


def _is_program(path: Path) -> bool:
    """Any other file may be a log, which each run changes."""
    is_readable = path.is_absolute() and os.path.isfile(path) and os.access(path, os.R_OK)
    return is_readable and (path.suffix in _SCRIPTS or (HAS_EXECUTABLE_BIT and os.access(path, os.X_OK)))


def _anchored(command: str) -> str:
    """`./run.sh` and `python run.py` mean files here, though the command starts in another folder."""

    def absolute(word: re.Match[str]) -> str:
        # A bare first word is looked up on PATH, whatever lies here.
        path = _unquoted(word[0])
        is_path = (word.start() or os.path.dirname(path)) and os.path.isfile(path)
        return shell_line(os.path.abspath(path)) if is_path else word[0]

    return _WORD.sub(absolute, command.strip(), count=2)
