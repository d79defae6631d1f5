from typing import Any

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import one_line, say, say_json, short_time


@click.command("tail")
@click.option("--after", "--from", metavar="CURSOR", help="Resume after an event's cursor; 0 is the start.")
@click.option("--event", metavar="GLOB", default="*", help="Only these events, such as invoked or 'approv*'.")
@click.option("--follow/--no-follow", "-f", default=True, help="Wait for more events, or stop at the end.")
@json_option
@pass_app
def command(app: App, after: str | None, event: str, follow: bool, as_json: bool) -> None:
    """Print the events of every process as they happen."""
    start = 0 if after is None and not follow else after
    follower = app.repository.follow(start, "skill:" + event.removeprefix("skill:"))
    if follow:
        say(f"Following after {follower.cursor}.", err=True)
    for message in follower if follow else follower.poll():
        if as_json:
            say_json(message)
        else:
            say(_line(message))


def _line(message: dict[str, Any]) -> str:
    key = "/".join(message[field] for field in ("scope", "skill") if message.get(field))
    skill = f"{key}@{message['revision']}" if message.get("revision") else key
    editors = message.get("edited_by") and f"(edited by {', '.join(message['edited_by'])})"
    what = [message.get("actor"), editors, *map(message.get, ("agent", "id", "run_id", "outcome", "reason"))]
    parts = message["cursor"], short_time(message["timestamp"]), message["type"].removeprefix("skill:"), skill
    return "  ".join(one_line(str(part)) for part in (*parts, *what) if part)
