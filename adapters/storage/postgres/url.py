"""A PostgreSQL URL, and what of it may be shown or put in a file's name."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.secrets.values import REDACTED

# Also the spellings of other tools, such as postgresql+psycopg://.
SCHEME = r"(?i:postgres(?:ql)?(?:\+\w+)?)://"
_URL = (
    SCHEME
    + r"(?P<rest>(?:(?P<user>[^@/]*)@)?(?P<hosts>[^@/?]*)(?:/(?P<database>[^@/?]*))?(?:\?(?P<query>.*))?)"
)
# The options that choose a database, as opposed to a way of reaching it.
_PLACING = ("host", "hostaddr", "port", "dbname", "service")


class PostgresUrl(NamedTuple):
    """A parsed URL: what libpq is given, what may be shown, and what must not be."""

    conninfo: str
    # Without credentials.
    name: str
    passwords: tuple[str, ...]

    def __repr__(self) -> str:
        return self.name

    def without_passwords(self, text: str) -> str:
        """The text with this URL's passwords redacted."""
        for password in self.passwords:
            text = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", REDACTED, text)
        return text


def read_postgres_url(url: str) -> PostgresUrl:
    """Parses a URL, or raises an error that does not repeat it."""
    parts = re.fullmatch(_URL, url)
    options = dict(
        option.partition("=")[::2] for option in ((parts and parts["query"]) or "").split("&") if option
    )
    # libpq would take part of such a password for a host or a port, and repeat it in its messages.
    if not parts or any("@" in key for key in options) or not all(map(_is_host, parts["hosts"].split(","))):
        raise malformed_url()
    user, _, password = (parts["user"] or "").partition(":")
    # With no database named, libpq takes the user's name.
    database = parts["database"] or ("" if "dbname" in options else options.get("user", user))
    placing = "&".join(f"{key}={options[key]}" for key in _PLACING if key in options)
    name = f"postgresql://{parts['hosts']}/{database}{'?' * bool(placing)}{placing}"
    given = [password, *(value for key, value in options.items() if "password" in key or "secret" in key)]
    passwords = {spelling for text in given if text for spelling in (text, unquote(text))}
    return PostgresUrl(f"postgresql://{parts['rest']}", name, tuple(sorted(passwords, key=len, reverse=True)))


def malformed_url() -> InvalidInputError:
    """The error for a URL that cannot be read."""
    return InvalidInputError(
        "The PostgreSQL URL cannot be read; write postgresql://USER@HOST:5432/DATABASE?sslmode=require, "
        "with options that libpq knows, and percent-encode any @, / or % in a password."
    )


def _is_host(text: str) -> bool:
    return re.fullmatch(r"(?:\[[^]]*\]|[^:]*)(?::\d*)?", text) is not None
