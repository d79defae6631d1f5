"""What the commands that change a skill or decide a proposal have in common."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, BinaryIO, TypeVar

import click

from skilltrail.adapters.agents.answers import failure
from skilltrail.adapters.cli.completion import proposal_ids
from skilltrail.adapters.cli.context import App, json_option, reason_option
from skilltrail.adapters.cli.output import say, say_error, say_json
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.limits import IMPORTED
from skilltrail.domain.results import Outcome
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
    @reason_option
    @json_option
    @wraps(function)
    def command(as_json: bool, **arguments: Any) -> None:
        app: App = click.get_current_context().obj
        outcome = function(app.repository, **arguments)
        if as_json:
            say_json(outcome_as_dict(outcome, app.repository))
        else:
            say_outcome(outcome, app.repository)

    return command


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
    name = f"{outcome.name} to {outcome.destination}" if outcome.destination else outcome.name
    if outcome.status == "pending":
        advice = outcome.note or f"Read it with `skilltrail diff {outcome.id}`, then approve or reject it."
        say(f"{outcome.id} is pending: {outcome.action} {name}. {advice}")
    elif outcome.status == "unchanged":
        say(outcome.note or f"That changes nothing in {outcome.name}.")
    elif outcome.status != "applied":
        say(f"{outcome.status.capitalize()} {outcome.id}: {outcome.action} {name}.")
    else:
        approved = f"Approved {outcome.id}. " if outcome.id else ""
        folder = (
            None if outcome.action in ("archive", "delete") else repository.folder_of(outcome.affected[-1])
        )
        where = f": revision {outcome.revision} is in {folder}" if folder else "."
        is_kept = outcome.action == "delete" and any(
            skill.key == outcome.key and skill.status == "archived"
            for skill in repository.named(outcome.name)
        )
        done = _DONE.get("archive" if is_kept else outcome.action, f"Applied {outcome.action} to")
        say(f"{approved}{done} {name}{where}")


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
    results = []
    for proposal_id in ids:
        try:
            outcome = decide(proposal_id)
        except SkillError as error:
            results.append({**failure(error), "id": proposal_id})
            say_error(str(error) if proposal_id in str(error) else f"{proposal_id}: {error}")
        else:
            results.append(outcome_as_dict(outcome, app.repository))
            if not as_json:
                say_outcome(outcome, app.repository)
    if as_json:
        say_json(results)
    if not all(result["success"] for result in results):
        raise click.exceptions.Exit(1)
