"""A person's command as a check on a proposal."""

import asyncio
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from skilltrail.adapters.evals.processes import Finished, run_command, scratch
from skilltrail.adapters.event_loop import wait_for
from skilltrail.domain import commands
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.evals.report import stopped_after
from skilltrail.domain.review import EVALS
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.service.evals.subjects import Pairing, pair_proposal
from skilltrail.service.library import Library

MAX_OUTPUT_BYTES = 16 * 2**20
MAX_SUMMARY_LENGTH = 2_000


class CheckRun(NamedTuple):
    """How a command came out on the `digest` that a proposal would land. `summary` is what was recorded."""

    id: str
    name: str
    check: str
    passed: bool
    digest: str
    summary: str


def run_check(
    library: Library, proposal: str, check: str, command: Sequence[str], timeout: float
) -> CheckRun:
    """Runs a program with SKILL_DIR and BASE_SKILL_DIR set to temporary copies, and records its verdict."""
    library.actor.require("check", "record a check")
    if check == EVALS:
        raise InvalidInputError(f"The check '{EVALS}' is recorded by `skilltrail eval`; choose another name.")
    if not command or not timeout > 0:
        raise InvalidInputError("A check needs a command, and a timeout above 0.")
    pairing = pair_proposal(library, proposal)
    subject = pairing.subject
    # Made first, so that a name that would be refused costs no run.
    record = commands.RecordCheck(
        id=str(subject.proposal), check=check, verdict="failed", digest=subject.digest
    )
    finished = wait_for(_run(command, pairing, timeout))
    passed, summary = finished.failure is None, _summary(finished)
    library.run(
        record.model_copy(update={"verdict": "passed" if passed else "failed", "reason": summary or None})
    )
    return CheckRun(record.id, subject.name, check, passed, subject.digest, summary)


async def _run(command: Sequence[str], pairing: Pairing, timeout: float) -> Finished:
    name = pairing.subject.name
    # Windows by itself finds only an .exe on PATH, and `npm` is a .cmd.
    command = [shutil.which(command[0]) or command[0], *command[1:]]
    with scratch() as place:
        environment = place.environment(
            SKILL_DIR=place.skill("proposed", name, pairing.subject.files),
            BASE_SKILL_DIR=place.skill("base", name, pairing.baseline),
        )
        try:
            return await asyncio.wait_for(
                run_command(command, environment, most_bytes=MAX_OUTPUT_BYTES), timeout
            )
        except TimeoutError:
            return Finished(f"It {stopped_after(timeout)}", "", "")
        except OSError as error:
            error.filename = error.filename or command[0]  # Windows does not say what it could not start.
            raise


def _summary(finished: Finished) -> str:
    """The end of each stream, which is where a tool gives its result."""
    streams = [redact_text(text).strip() for text in (finished.output, finished.errors) if text.strip()]
    room = MAX_SUMMARY_LENGTH // max(1, len(streams))
    ends = [text if len(text) <= room else "…" + text[-room:] for text in streams]
    return "\n".join(filter(None, [*ends, finished.failure]))
