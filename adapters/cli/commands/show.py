from __future__ import annotations

import click

from skilltrail.adapters.cli.completion import name_argument
from skilltrail.adapters.cli.context import App, pass_app
from skilltrail.adapters.cli.output import say_text
from skilltrail.domain.text.document import decode
from skilltrail.domain.tree import document_path


@click.command("show")
@name_argument
@pass_app
def command(app: App, name: str) -> None:
    """Print a skill's SKILL.md."""
    files = app.repository.files(name)
    say_text(decode(files[document_path(files)].content))
