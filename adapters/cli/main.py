"""The `skilltrail` command."""

import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import click

from skilltrail.adapters.cli import commands
from skilltrail.adapters.cli.context import App
from skilltrail.adapters.cli.output import say_error, say_notice
from skilltrail.domain.errors import SkillError
from skilltrail.logs import log

# Each section of the help is the module of that name in `commands`, where `log` is `log_command`.
SECTIONS = {
    "Setup": "demo init import status",
    "Changes": "create edit patch write-file remove-file move archive restore rollback delete",
    "Proposals": "pending diff thread comment request-changes approve reject withdraw review",
    "Evidence": "check eval",
    "Release": "promote channels suspend resume",
    "Catalog": "list show search reload lint bundle",
    "Audit": "log uses holders blame checkout tail stats",
    "Maintenance": "verify rebuild backup load purge prune",
    "Upstream": "outdated update",
    "Delivery": "sync export connect mcp hook",
    "Git": "publish",
    "Team": "serve token policy notify",
    "Learning": "observe learn curate share",
}
# The help lists these first, and leaves them out of their sections.
DAILY = ["status", "list", "edit", "pending", "diff", "approve", "reject", "log"]


class CommandGroup(click.Group):
    """The commands of SECTIONS. A section is imported only when one of its commands is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(" ".join(SECTIONS.values()).split())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for title in (title for title, names in SECTIONS.items() if cmd_name in names.split()):
            module = import_module(f"{commands.__name__}.{title.lower()}")
            command: click.Command = getattr(module, f"{cmd_name.replace('-', '_')}_command")
            return command
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        others = {title: [it for it in names.split() if it not in DAILY] for title, names in SECTIONS.items()}
        for title, names in {"Daily use": DAILY, **others}.items():
            found = [(name, self.get_command(ctx, name)) for name in names]
            if rows := [(name, it.get_short_help_str(70)) for name, it in found if it and not it.hidden]:
                with formatter.section(title):
                    formatter.write_dl(rows)


@click.group(
    cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.option("--home", metavar="DIR", help="Where the history is kept. [SKILLTRAIL_HOME, or ~/.skilltrail]")
@click.option("--store", metavar="URL", help="A PostgreSQL database or a team server. [SKILLTRAIL_STORE]")
@click.option(
    "--actor", metavar="NAME", help="Who you are in the history. [SKILLTRAIL_ACTOR, or user:<login>]"
)
@click.version_option(package_name="skilltrail")
@click.pass_context
def cli(ctx: click.Context, home: str | None, store: str | None, actor: str | None) -> None:
    """Agents propose changes to their skills, people decide, and the history shows who approved what."""
    ctx.obj = App(home, store, actor)
    ctx.call_on_close(ctx.obj.close)


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say_notice(record.getMessage())


@contextmanager
def _notices_on_stderr() -> Iterator[None]:
    log.addHandler(handler := _NoticeHandler(logging.WARNING))
    try:
        yield
    finally:
        log.removeHandler(handler)


def run(arguments: list[str] | None = None) -> int:
    """Runs a command, and returns its exit status. Every failure is one line on standard error."""
    try:
        with _notices_on_stderr():
            return cli.main(arguments, "skilltrail", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.ctx.get_help())
        return 0
    except click.UsageError as error:
        say_error(
            f"{error.format_message()} See `{error.ctx.command_path if error.ctx else 'skilltrail'} --help`."
        )
        return 2
    except click.Abort:
        return 130
    except (SkillError, click.ClickException) as error:
        say_error(str(error))
    except OSError as error:
        say_error(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    return 1


def main() -> None:
    """The program's entry point."""
    for stream in (sys.stdout, sys.stderr):
        # A console's code page must not make a skill unprintable.
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # A command's objects stay in use until it ends, and looking for garbage adds a fifth to its time.
    gc.set_threshold(100_000)
    # No plugin is to see a skill's text, and finding them reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    status = run()
    gc.freeze()
    sys.exit(status)
