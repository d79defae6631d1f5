import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import click

from skilltrail.adapters.cli.context import App, pass_app
from skilltrail.adapters.harnesses import claude_code
from skilltrail.adapters.harnesses.launcher import RECORD_PROMPTS
from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.repository import SkillRepository

_MAX_EVENT_BYTES = 64 * 2**20


@click.command("hook", hidden=True, context_settings={"ignore_unknown_options": True})
@click.argument("harness", nargs=-1)
@pass_app
def command(app: App, harness: tuple[str, ...]) -> None:
    """Take one event of Claude Code from standard input. It prints nothing, and never fails."""
    with suppress(Exception):
        if harness in ((), (claude_code.AGENT,)) and not sys.stdin.isatty():
            event = json.loads(sys.stdin.buffer.read(_MAX_EVENT_BYTES))
            claude_code.detached(partial(_handle, app, event))


def _handle(app: App, event: dict[str, object], recorded: Callable[[], None]) -> None:
    os.chdir(os.environ.get("CLAUDE_PROJECT_DIR") or ".")
    opener = partial(app.open, actor=AGENT_PREFIX + claude_code.AGENT)
    with SkillRepository.wait_for_locks():  # Nobody waits for this process.
        claude_code.handle(event, opener, recorded, record_prompts=os.environ.get(RECORD_PROMPTS) == "1")
