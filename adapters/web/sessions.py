"""Who is signed in. A cookie names a session, so a token never goes back to the browser."""

from __future__ import annotations

import secrets
import threading
import time
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

LIFETIME_SECONDS = 7 * 24 * 3600
_MOST_OF_A_TOKEN = 50


class Flash(NamedTuple):
    """A message for the next page."""

    tone: Literal["done", "warning"]
    text: str
    link: str | None = None


@dataclass
class Session:
    """One sign-in."""

    # Checked again at every request, so that revoking it ends the session at once.
    token: str = field(repr=False)
    id: str = field(default_factory=secrets.token_urlsafe, repr=False)
    # Every form sends this back; another site cannot read it.
    form_key: str = field(default_factory=secrets.token_urlsafe, repr=False)
    ends: float = field(default_factory=lambda: time.time() + LIFETIME_SECONDS)
    # Shown once, on the next page.
    notice: Flash | None = None


class Sessions:
    """The open sessions, in memory."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[str, Session] = {}

    def start(self, token: str) -> Session:
        """Opens a session for a token."""
        session = Session(token)
        with self._lock:
            # Bounded for each token, so that nobody can push out the sessions of others.
            for old in [it for it in self._open.values() if it.token == token][: 1 - _MOST_OF_A_TOKEN]:
                del self._open[old.id]
            self._open[session.id] = session
        return session

    def find(self, session_id: str) -> Session | None:
        """The session, unless it has ended."""
        session = self._open.get(session_id)
        return session if session and time.time() < session.ends else None

    def end(self, session: Session) -> None:
        """Closes a session."""
        with self._lock:
            self._open.pop(session.id, None)
