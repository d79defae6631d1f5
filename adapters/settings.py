"""Settings: an argument, else a variable, else the default."""

import getpass
import os
from typing import NamedTuple

from skilltrail.domain.actors import Actor, actor_named
from skilltrail.domain.limits import DEFAULT_MAX_PENDING
from skilltrail.logs import log
from skilltrail.service.discovery import PathLike, absolute

LOCAL = "local"
MEMORY = ":memory:"
# Anything else, a misspelling too, leaves the gate on.
_OFF = ("0", "false", "off", "no", "disabled")
_ON = ("1", "true", "on", "yes")


class Settings(NamedTuple):
    """How a repository is opened."""

    home: str
    store: str
    actor: Actor
    write_approval: bool
    max_pending: int
    token: str
    # Whether a token may travel unencrypted to another machine.
    allow_http: bool
    channel: str | None = None

    def __repr__(self) -> str:
        """The store's URL and the token are secret."""
        return f"Settings(home={self.home!r}, actor={self.actor.name!r}, ...)"


def read_settings(
    *,
    home: PathLike | None,
    store: str | None,
    actor: str | None,
    write_approval: bool | None,
    token: str | None = None,
    channel: str | None = None,
) -> Settings:
    """The settings, with the environment filling in what is not given."""
    approval = os.environ.get("SKILL_WRITE_APPROVAL", "") if write_approval is None else str(write_approval)
    return Settings(
        home=absolute(home or os.environ.get("SKILLTRAIL_HOME") or "~/.skilltrail"),
        store=str(store or "") or os.environ.get("SKILLTRAIL_STORE", "").strip() or LOCAL,
        actor=actor_named(actor or os.environ.get("SKILLTRAIL_ACTOR") or f"user:{_login()}"),
        write_approval=approval.strip().lower() not in _OFF,
        max_pending=_max_pending(),
        token=(token or os.environ.get("SKILLTRAIL_TOKEN", "")).strip("\ufeff \t\r\n"),
        allow_http=os.environ.get("SKILLTRAIL_ALLOW_HTTP", "").strip().lower() in _ON,
        channel=channel or os.environ.get("SKILLTRAIL_CHANNEL", "").strip() or None,
    )


def _login() -> str:
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):
        # A container's user often has no name, and neither has a Windows service's.
        return f"uid-{os.getuid()}" if hasattr(os, "getuid") else "unknown"


def _max_pending() -> int:
    text = os.environ.get("SKILL_MAX_PENDING", "").strip()
    if not text:
        return DEFAULT_MAX_PENDING
    if not text.isdecimal():
        log.warning(
            "SKILL_MAX_PENDING is %r, which is not a whole number; using %d.", text, DEFAULT_MAX_PENDING
        )
        return DEFAULT_MAX_PENDING
    return int(text)
