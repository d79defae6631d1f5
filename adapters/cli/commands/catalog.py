"""Commands that find and read skills."""

from __future__ import annotations

import os
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

import skilltrail
from skilltrail.adapters.cli.audit import approvers, at_option, repository_at
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.adapters.cli.context import App, channel_option, json_option, pass_app
from skilltrail.adapters.cli.folders import catalog_for, dirs_option, say_skipped
from skilltrail.adapters.cli.output import one_line, say, say_json, say_notice, say_table, say_text
from skilltrail.domain.actors import is_agent
from skilltrail.domain.bundles import MARKER, choose, no_such_bundle
from skilltrail.domain.defaults import SIMILARITY_THRESHOLD
from skilltrail.domain.errors import InvalidInputError, NotFoundError
from skilltrail.domain.results import TAKING_OUT
from skilltrail.domain.text.display import counted, readable_text
from skilltrail.domain.tree import DOCUMENT, File, digest_of, existing_path

if TYPE_CHECKING:
    from skilltrail.repository import SkillRepository
    from skilltrail.types import HistoryEntry, Linted


@click.command("list")
@click.option("--archived", is_flag=True, help="List the archive instead.")
@channel_option
@json_option
@pass_app
def list_command(app: App, archived: bool, channel: str | None, as_json: bool) -> None:
    """List the approved skills that are served."""
    repository = click.get_current_context().with_resource(app.open(channel=channel))
    suspended = [] if archived else [skill.name for skill in repository.suspended()]
    skills = (
        repository.archived()
        if archived
        else [*repository.active(), *repository.catalog(approved=False).of_other_agents()]
    )
    if as_json:
        folders = {scope: repository.served_folder(scope) for scope in {s.scope for s in skills}}
        say_json(
            [
                {
                    "name": s.name,
                    "description": s.description,
                    "scope": s.scope,
                    "status": s.status,
                    "revision": s.revision,
                    "digest": s.tree,
                    "path": None if archived else f"{folders[s.scope]}{os.sep}{s.name}",
                }
                for s in skills
            ]
        )
    elif skills:
        rows = ((s.name, s.revision, _shown(s.scope), one_line(s.description[:200], 70)) for s in skills)
        say_table(("SKILL", "REVISION", "SCOPE", "DESCRIPTION"), rows)
    elif archived:
        say("The archive is empty.")
    elif repository.channel or suspended:
        say("No skill is served here.")
    elif repository.actor.may("propose"):
        say("There are no approved skills yet; propose yours with `skilltrail import SOURCE`.")
    else:
        say("There are no approved skills yet.")
    if suspended:
        say_notice(f"Suspended, and so left out: {', '.join(suspended)}.")


def _shown(scope: str) -> str:
    return scope if is_agent(scope) else scope.partition(":")[0]


_FIELDS = ("revision", "digest", "seen_by", "approved_by", "edited_by", "timestamp", "id", "reason")


@click.command("show")
@name_argument
@click.argument("path", default=DOCUMENT)
@at_option
@click.option("--raw", is_flag=True, help="Write the exact bytes, for a file or a pipe.")
@json_option
@pass_app
def show_command(app: App, name: str, path: str, at: str | None, raw: bool, as_json: bool) -> None:
    """Print a skill's SKILL.md, or its file PATH. NAME@REV is an earlier revision.

    With a proposal's id as NAME, it is the skill as that would land.
    """
    if raw and as_json:
        raise click.UsageError("Give --raw or --json, not both.")
    repository = repository_at(app, at)
    read = _proposed_file if not at and repository.trail.knows_id(name) else _skill_file
    path, (content, executable), paths, about = read(repository, name, path)
    if raw:
        click.echo(content, nl=False)
    elif as_json:
        file = {"files": paths, "path": path, "sha256": digest_of(content), "executable": executable}
        say_json({**about, **file, **_as_json(content)})
    elif (text := readable_text(content)) is None:
        raise InvalidInputError(f"{path} is binary; save it with --raw and a redirection.")
    else:
        say_text(text)


# A file's path and content, all of its skill's paths, and where the skill is from.
_Shown = tuple[str, File, Sequence[str], dict[str, object]]


def _skill_file(repository: SkillRepository, name: str, path: str) -> _Shown:
    path, file, paths, origin, is_archived = repository.read_file(name, path)
    if is_archived:
        say_notice(f"'{name.rpartition('/')[2]}' is archived; this was its last revision.")
    if not isinstance(origin, str) and any(it.key == origin.key for it in repository.suspended()):
        say_notice(f"'{origin.name}' is suspended, and no agent is served it.")
    if not isinstance(origin, str) and origin.edited_by:
        credit = f"proposed by {origin.author}, and approved by {approvers(origin)}"
        say_notice(f"{origin.key}@{origin.revision} was {credit}.")
    return path, file, paths, _about(name, origin)


def _proposed_file(repository: SkillRepository, id: str, path: str) -> _Shown:
    proposal = repository.preview(id, shown=False).proposal
    files = repository.proposed_files(proposal)
    if proposal.stale:
        say_notice(f"{id} cannot land as it is, so this is the text as it was proposed.")
    elif proposal.action in TAKING_OUT:
        say_notice(f"{id} would take this skill out of use.")
    path = existing_path(files, path, id)
    return path, files[path], sorted(files), {**proposal.as_dict(), "revision": None, "approved_by": ()}


def _about(name: str, origin: HistoryEntry | str) -> dict[str, object]:
    if isinstance(origin, str):
        unreviewed = {"revision": None, "digest": "unreviewed", "approved_by": (), "edited_by": ()}
        return {"name": name, "folder": origin, **unreviewed}
    return {
        **origin.key._asdict(),
        "proposed_by": None if origin.commit else origin.actor,
        **{it: getattr(origin, it) for it in _FIELDS},
    }


def _as_json(content: bytes) -> dict[str, str]:
    try:
        return {"content": content.decode()}
    except UnicodeDecodeError:
        return {"base64": b64encode(content).decode()}


@click.command("search")
@click.argument("text", nargs=-1, required=True)
@click.option("--limit", "-n", type=click.IntRange(1), default=10, help="The most skills to show. [10]")
@click.option("--select", is_flag=True, help="Show only the skills that fit the text as a task.")
@click.option("--all", "everything", is_flag=True, help="Include the skills that no model is offered.")
@dirs_option
@json_option
@pass_app
def search_command(
    app: App,
    text: tuple[str, ...],
    limit: int,
    select: bool,
    everything: bool,
    dirs: tuple[str, ...],
    as_json: bool,
) -> None:
    """Find skills by their name, description and body."""
    catalog = catalog_for(app, dirs, approved=not dirs)
    catalog.scan()
    matches = catalog.search(
        " ".join(text), limit, SIMILARITY_THRESHOLD if select else 0, withheld=everything
    )
    if as_json:
        say_json([match.as_dict() for match in matches])
    elif matches:
        rows = (
            (it.name, f"{score:.2f}", it.revision or "unreviewed", one_line(it.description[:200], 70))
            for it, score in matches
        )
        say_table(("SKILL", "SCORE", "REVISION", "DESCRIPTION"), rows)
    else:
        say("No skill fits that task." if select else "No skill matches; try other words.")


@click.command("reload")
@dirs_option
@json_option
@pass_app
def reload_command(app: App, dirs: tuple[str, ...], as_json: bool) -> None:
    """List the skills that an agent would find now.

    It also says what was shadowed, skipped or withheld. A running agent calls reload() in its own process.
    """
    catalog = catalog_for(app, dirs, approved=not dirs)
    catalog.reload()
    catalog.write_folders()
    skills, left_out = catalog.listings(), catalog.report()
    if as_json:
        listed = [
            {
                "name": it.name,
                "description": it.description,
                "path": catalog.folder_of(it),
                "revision": it.revision,
            }
            for it in skills
        ]
        say_json({"skills": listed, **left_out.as_dict()})
        return
    say_text("".join(f"• {skill.name}\n" for skill in skills) + f"Skills available: {len(skills)}")
    for _, path, by in left_out.shadowed:
        say(f"Shadowed: {path}, by {by}", colour="yellow", err=True)
    say_skipped(left_out.skipped)
    for name, reason in left_out.withheld.items():
        say(f"Withheld from models: {name}, as {reason}", colour="yellow", err=True)


@click.command("lint")
@click.argument("targets", metavar="[PATH_OR_NAME]...", nargs=-1)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
@pass_app
def lint_command(app: App, targets: tuple[str, ...], strict: bool, as_json: bool) -> int:
    """Check skills: errors stop Skilltrail, warnings trouble other tools.

    Give folders, SKILL.md files, skills' names or proposals' ids. With none, it checks all that an agent
    would find here.
    """
    skills = [it for target in targets or [None] for it in _lint(app, target)]
    rows = [{"path": skill.path, **problem._asdict()} for skill in skills for problem in skill.problems]
    counts = Counter(row["severity"] for row in rows)
    if as_json:
        say_json(rows)
    else:
        for row in rows:
            say(f"{row['path']}: {row['severity']}: {row['message']}", colour=_COLOURS[row["severity"]])
        found = f"{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}"
        say(f"Checked {counted(len(skills), 'skill')}: {found}.")
    return int(bool(rows if strict else counts["error"]))


_COLOURS = {"error": "red", "warning": None}


def _lint(app: App, target: str | None) -> list[Linted]:
    if target is not None:
        skills, skipped = skilltrail.lint_path(target)
        if skills:
            say_skipped(skipped)
            return skills
        if app.repository.trail.knows_id(target):
            return [app.repository.lint_proposal(target)]
    catalog = app.repository.catalog()
    catalog.scan()
    skill = None if target is None else catalog.get(target)
    if skill or target is None:
        return catalog.lint(skill)
    raise NotFoundError(
        f"{target!r} is neither a skill's name, a proposal, a SKILL.md, nor a folder that holds one."
    )


@click.group("bundle")
def bundle_command() -> None:
    """List and show bundles: named sets of skills."""


@bundle_command.command("list")
@dirs_option
@json_option
@pass_app
def list_(app: App, dirs: tuple[str, ...], as_json: bool) -> None:
    """List the bundles."""
    found = catalog_for(app, dirs, approved=False).bundles.files()
    say_skipped(found.skipped)
    bundles = sorted(found.by_name.values())
    if as_json:
        say_json([{**bundle._asdict(), "path": found.paths[bundle.name]} for bundle in bundles])
    elif bundles:
        sizes = {name: len(choose([MARKER + name], found.by_name).skills) for name in found.by_name}
        rows = ((MARKER + it.name, sizes[it.name], one_line(it.description, 70)) for it in bundles)
        say_table(("BUNDLE", "SKILLS", "DESCRIPTION"), rows)
    else:
        say("There are no bundles; write bundles/NAME.yaml in a skills folder, with a list of `skills`.")


@bundle_command.command("show")
@click.argument("name")
@dirs_option
@json_option
@pass_app
def show(app: App, name: str, dirs: tuple[str, ...], as_json: bool) -> None:
    """Show a bundle's skills, with those of the bundles in it."""
    catalog = catalog_for(app, dirs, approved=True)
    found, name = catalog.bundles.files(), name.strip().removeprefix(MARKER)
    say_skipped(found.skipped)
    if name not in found.by_name:
        raise no_such_bundle(name, found.by_name)
    bundle, choice = found.by_name[name], choose([MARKER + name], found.by_name)
    catalog.scan()
    members = [*choice.skills, *(MARKER + unknown for unknown in choice.unknown)]
    missing = [member for member in members if catalog.get(member) is None]
    if as_json:
        resolved = {"resolved": choice.skills, "missing": missing}
        say_json({**bundle._asdict(), "path": found.paths[name], **resolved})
        return
    say(f"{MARKER}{name}  {one_line(bundle.description)}".rstrip(), bold=True)
    say(found.paths[name])
    if bundle.instruction:
        say_text(f"Instruction: {bundle.instruction}")
    for member in members:
        say(f"• {member} (not found)" if member in missing else f"• {member}")
