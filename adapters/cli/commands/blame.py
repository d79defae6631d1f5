import click

from skilltrail.adapters.cli.audit import approvers, at_option, repository_at
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_json
from skilltrail.domain.tree import DOCUMENT

_HEADER = ("REV", "DATE", "PROPOSED BY", "APPROVED BY", "LINE")


@click.command("blame")
@name_argument
@click.argument("path", default=DOCUMENT)
@at_option
@json_option
@pass_app
def command(app: App, name: str, path: str, at: str | None, as_json: bool) -> None:
    """Show who proposed and who approved each line of a skill."""
    lines = repository_at(app, at).blame(name, path)
    if as_json:
        say_json([line.as_dict() for line in lines])
        return
    # Not an ordinary table, which would fold the white space of the text.
    rows = [_HEADER]
    for number, _, entry, or_earlier in lines:
        revision = f"{'<=' * or_earlier}{entry.revision}"
        rows.append((revision, entry.timestamp[:10], entry.author, approvers(entry), str(number)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row, text in zip(rows, ["", *(line.text for line in lines)], strict=True):
        say(f"{'  '.join(map(str.ljust, row, widths))}  {text}".rstrip(), bold=row is _HEADER)
    if any(line.or_earlier for line in lines):
        say("<= The revision before was erased, so the line may be older, and someone else's.", err=True)
