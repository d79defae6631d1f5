"""What is sent: an event for a program, or a summary of events for Slack.

Neither holds free text, such as a reason or a comment, since no purge could call it back.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, urlencode

from skilltrail.domain.clock import now
from skilltrail.domain.event_types import OFFERING
from skilltrail.domain.scopes import USER
from skilltrail.domain.text.display import visible
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.entries import WITHHELD, HistoryEntry

# A Slack message names this many events, and counts the rest.
NAMED = 10
_SLACK_TEXT_LENGTH = 3_000


def without_texts(audit: AuditTrail) -> AuditTrail:
    """The trail that messages are made from."""
    return audit.open_only(lambda _: False)


def event_message(entry: HistoryEntry, page: str) -> dict[str, Any]:
    """An entry of that trail as the bus carries it, less its texts, and with a link."""
    fields = {name: value for name, value in entry.as_message().items() if value != WITHHELD}
    fields.pop("reason", None)
    return fields | {"link": _link(entry, page)}


def slack_message(entries: Iterable[HistoryEntry], page: str) -> dict[str, Any] | None:
    """One message for any number of entries, or None for none."""
    blocks: list[dict[str, Any]] = []
    named: Counter[str] = Counter()
    rest: Counter[str] = Counter()
    for entry in entries:
        if named.total() < NAMED:
            named[entry.own_event] += 1
            blocks += _blocks(_line(entry), _link(entry, page))
        else:
            rest[entry.own_event] += 1
    if rest:
        is_queue = not rest.keys().isdisjoint(OFFERING)
        blocks += _blocks(f"And more: {_counts(rest)}", f"{page}/" if is_queue else f"{page}/audit")
    # Slack reads `text` as markup, so it holds no word that a user chose.
    return {"text": f"Skilltrail: {_counts(named + rest)}", "blocks": blocks} if blocks else None


def trial_message(*, slack: bool) -> dict[str, Any]:
    """What `notify test` sends."""
    return {"text": "Skilltrail: this is a test."} if slack else {"type": "notify:test", "timestamp": now()}


def _link(entry: HistoryEntry, page: str) -> str:
    if entry.id and entry.name and not entry.imported:
        return f"{page}/proposals/{quote(entry.id, safe='')}"
    if entry.name and not entry.imported:
        query = "" if entry.scope == USER else f"?{urlencode({'scope': entry.scope})}"
        return f"{page}/skills/{quote(entry.name, safe='')}/timeline{query}"
    return f"{page}/audit"


def _line(entry: HistoryEntry) -> str:
    """Such as "deploy: proposed by agent:ops (patch)"."""
    subject = (entry.name if entry.scope == USER else str(entry.key)) if entry.name else entry.scope
    line = f"{_words(entry.own_event)} by {entry.author}"
    if entry.action and entry.own_event in OFFERING:
        line += f" ({_words(entry.action)})"
    if entry.approved_by:
        line += f", approved by {', '.join(entry.approved_by)}"
    return f"{subject or 'The library'}: {line}"


def _blocks(text: str, link: str) -> list[dict[str, Any]]:
    """Slack's markup has no escape for `*` or `_`, so names go in plain text, and the link goes apart."""
    plain = {"type": "plain_text", "text": visible(text)[:_SLACK_TEXT_LENGTH], "emoji": False}
    return [
        {"type": "section", "text": plain},
        {"type": "context", "elements": [{"type": "mrkdwn", "text": f"<{link}|Open in Skilltrail>"}]},
    ]


def _counts(events: Counter[str]) -> str:
    return ", ".join(f"{count:,} {_words(event)}" for event, count in events.items())


def _words(identifier: str) -> str:
    return identifier.replace("_", " ")
