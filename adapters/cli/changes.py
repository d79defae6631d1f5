"""What the commands that change a skill or decide a proposal have in common."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, BinaryIO, TypeVar

import click

from skilltrail.adapters.agents.answers import failure
from skilltrail.adapters.cli.completion import proposal_ids
from skilltrail.adapters.cli.context import App, json_option, reason_option
from skilltrail.adapters.cli.output import label_of, say, say_error, say_json
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.limits import IMPORTED
from skilltrail.domain.results import CHANNEL_CHANGES, REMOVALS, Outcome
from skilltrail.domain.text.document import decode
from skilltrail.repository import SkillRepository

F = TypeVar("F", bound=Callable[..., Any])
approve_option = click.option("--approve", is_flag=True, help="Also approve it, as you.")
allow_secrets_option = click.option(
    "--allow-secrets", is_flag=True, help="Accept content that holds a credential."
)
base_option = click.option(
    "--base", type=int, metavar="REVISION", help="What you started from. [the revision last shown to you]"
)

WAITING_FOR_REVIEW = "They wait for a reviewer, in `skilltrail review`."

_DONE = {
    "create": "Created",
    "import": "Imported",
    "edit": "Edited",
    "patch": "Patched",
    "write_file": "Wrote a file of",
    "remove_file": "Removed a file of",
    "rollback": "Rolled back",
    "archive": "Archived",
    "delete": "Deleted",
    "restore": "Restored",
    "move": "Moved",
    "suspend": "Suspended",
    "resume": "Resumed",
    "promote": "Promoted",
    "demote": "Took back the last promotion of",
}


def content_options(command: F) -> F:
    """Adds --content and --file, which `given_bytes` reads, and --allow-secrets."""
    file_help = "Read the content from this file, or - for standard input."
    command = click.option("--file", "-f", type=click.File("rb"), help=file_help)(
        allow_secrets_option(command)
    )
    return click.option("--content", metavar="TEXT", help="The content itself.")(command)


def change_command(function: Callable[..., Outcome]) -> Callable[..., None]:
    """Adds the shared options and prints the outcome. `function` takes the repository first."""

    @approve_option
    @click.option(
        "--revises", metavar="ID", shell_complete=proposal_ids, help="Change this proposal of yours."
    )
    @reason_option
    @json_option
    @wraps(function)
    def command(as_json: bool, **arguments: Any) -> None:
        app: App = click.get_current_context().obj
        report(function(app.repository, **arguments), app.repository, as_json=as_json)

    return command


def report(outcome: Outcome, repository: SkillRepository, *, as_json: bool) -> None:
    """Prints an outcome, as JSON or in words."""
    if as_json:
        say_json(outcome_as_dict(outcome, repository))
    else:
        say_outcome(outcome, repository)


def outcome_as_dict(outcome: Outcome, repository: SkillRepository) -> dict[str, object]:
    """An outcome, as --json prints it."""
    return {
        "success": True,
        **outcome._asdict(),
        "skill": outcome.name,
        "path": repository.folder_of(outcome.affected[-1]),
    }


def say_outcome(outcome: Outcome, repository: SkillRepository) -> None:
    """Prints how a command came out, and what to do next."""
    name = label_of(outcome.key, repository.actor.name) if outcome.status == "pending" else outcome.name
    name += f" to {outcome.destination}" if outcome.destination else ""
    if outcome.status == "pending":
        advice = outcome.note or _next_step(str(outcome.id), repository)
        say(f"{outcome.id} is pending: {outcome.action} {name}. {advice}")
    elif outcome.status == "unchanged":
        say(outcome.note or f"That changes nothing in {outcome.name}.")
    elif outcome.status != "applied":
        say(f"{outcome.status.capitalize()} {outcome.id}: {outcome.action} {name}.")
    else:
        approved = f"Approved {outcome.id}. " if outcome.id else ""
        has_no_folder = outcome.action in (*REMOVALS, *CHANNEL_CHANGES, "suspend")
        folder = None if has_no_folder else repository.folder_of(outcome.affected[-1])
        where = f": revision {outcome.revision} is in {folder}" if folder and os.path.isdir(folder) else "."
        deleted = repository.skill(outcome.key) if outcome.action == "delete" else None
        is_kept = deleted and deleted.status == "archived"
        done = _DONE.get("archive" if is_kept else outcome.action, f"Applied {outcome.action} to")
        say(f"{approved}{done} {name}{where}")
        if outcome.note:
            say(outcome.note, colour="yellow")
        if outcome.action == "resume":
            say("A pinned folder that has dropped it gets it back with `skilltrail sync --update`.")


def _next_step(proposal_id: str, repository: SkillRepository) -> str:
    if not repository.actor.may("decide") or repository.approval_refusal(proposal_id):
        return f"It waits for review; `skilltrail diff {proposal_id}` shows how it stands."
    return f"Read it with `skilltrail diff {proposal_id}`, then approve or reject it."


def given_bytes(content: str | None, file: BinaryIO | None) -> bytes | None:
    """The content from an option or a pipe. None where a person is at the terminal and gave neither."""
    if content is not None and file:
        raise click.UsageError("Give --content or --file, not both.")
    if content is not None:
        return content.encode(errors="surrogateescape")
    if not file and sys.stdin.isatty():
        return None
    given = (file or sys.stdin.buffer).read(IMPORTED.file + 1)
    if len(given) > IMPORTED.file:
        raise InvalidInputError(f"The content has more than {IMPORTED.file:,} bytes; split it up.")
    return given if given or file else None


def given_text(content: str | None, file: BinaryIO | None) -> str | None:
    """`given_bytes`, decoded."""
    given = given_bytes(content, file)
    return None if given is None else decode(given)


ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...", shell_complete=proposal_ids)
expect_option = click.option(
    "--expect", metavar="DIGEST", help="Fail unless this, as shown by diff, is what would land."
)


def decide_each(app: App, ids: Sequence[str], decide: Callable[[str], Outcome], *, as_json: bool) -> None:
    """Decides and reports each id, whatever happens to the others."""

    def attempt(proposal_id: str) -> Outcome | SkillError:
        try:
            return decide(proposal_id)
        except SkillError as error:
            return error

    report_each(app, ((it, attempt(it)) for it in ids), as_json=as_json)


def report_each(app: App, results: Iterable[tuple[str, Outcome | SkillError]], *, as_json: bool) -> None:
    """Reports how each id came out, and exits with 1 if any was refused."""
    answers = []
    for proposal_id, result in results:
        if isinstance(result, SkillError):
            answers.append({**failure(result), "id": proposal_id})
            say_error(str(result) if proposal_id in str(result) else f"{proposal_id}: {result}")
        else:
            answers.append(outcome_as_dict(result, app.repository))
            if not as_json:
                say_outcome(result, app.repository)
    if as_json:
        say_json(answers)
    if not all(answer["success"] for answer in answers):
        raise click.exceptions.Exit(1)
