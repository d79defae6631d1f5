"""How values are worded on a page."""

import re
from datetime import datetime
from urllib.parse import quote, urlencode

import orjson
from markupsafe import Markup, escape

from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.domain.clock import seconds_since
from skilltrail.domain.event_types import EVENT_TYPES, EventType
from skilltrail.domain.scopes import USER, SkillKey
from skilltrail.domain.text.display import counted, visible

_SPELLED = re.compile(r"&lt;(?:U\+[0-9A-F]{4,6}|0x[0-9A-F]{2})&gt;")
_TONES = {"create": "accent", "import": "accent", "delete_for_good": "bad"}
_TONES |= {"approved": "good", "rejected": "bad", "approval_failed": "warn", "rolled_back": "warn"}
_UNITS = (("year", 365 * 86_400), ("month", 30 * 86_400), ("day", 86_400), ("hour", 3_600), ("minute", 60))


def shown(value: object) -> object:
    """Every value passes through here on its way into a page, so no unseen character gets there."""
    if value is None:
        return ""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def marked(html: str) -> Markup:
    """Highlights the unseen characters that `visible` spelled out. `html` must be safe already."""
    return Markup(_SPELLED.sub(lambda found: f"<mark>{found[0]}</mark>", html) if "&lt;" in html else html)


def lines(text: str) -> Markup:
    """Text that keeps its line breaks."""
    return marked(escape("\n".join(map(visible, text.replace("\r\n", "\n").split("\n")))))


def ago(timestamp: str) -> str:
    """A time as "3 days ago"."""
    seconds = seconds_since(timestamp)
    return next((f"{counted(int(seconds // n), unit)} ago" for unit, n in _UNITS if seconds >= n), "just now")


def moment(timestamp: str) -> str:
    """In the server's zone, which is also the one that a typed time is read in."""
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def size(length: int) -> str:
    """A length in bytes or kB."""
    return counted(length, "byte") if length < 1_000 else f"{length / 1_000:,.1f} kB"


def words(identifier: str) -> str:
    """The label for an event, an action or any other identifier."""
    return identifier.replace("_", " ").replace("-", " ").capitalize()


def tone(word: str) -> str:
    """The colour of an event's or an action's label. Most events get theirs from what they do."""
    kind = EVENT_TYPES.get(word, EventType())
    return _TONES.get(word, "bad" if kind.erases else "accent" if kind.offers else "")


def link(base: str, **query: str | int | None) -> str:
    """An address with those parameters that have a value."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{base}?{given}" if given else base


def skill_link(key: SkillKey, tab: str = "", **query: str | int | None) -> str:
    """The address of a skill's tab."""
    scope = None if key.scope == USER else key.scope
    return link(f"/skills/{quote(key.name, safe='')}/{tab}".rstrip("/"), scope=scope, **query)


def scope_name(scope: str) -> str:
    """An agent by name, and a project or source folder by the start of its id."""
    return scope if scope.startswith(AGENT_PREFIX) else scope[: scope.find(":") + 7]


def textarea(text: str) -> Markup:
    """A browser drops the first line break in a textarea, so it gets one to drop."""
    return escape("\n" + text)


def field(value: object) -> Markup:
    """A value from a frontmatter."""
    return lines(
        value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
    )


def spelled(text: str) -> Markup:
    """One line, with its unseen characters spelled out and highlighted."""
    return marked(escape(visible(text)))


ALL = (ago, counted, field, lines, link, moment, scope_name, size, skill_link, spelled, textarea, tone, words)
