"""A browser's sign-in: its cookies, and whom they stand for."""

import hmac
import secrets
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from itsdangerous import BadData, URLSafeSerializer
from starlette.requests import Request
from starlette.responses import Response

from skilltrail.adapters.web.state import Flash
from skilltrail.domain.actors import Actor
from skilltrail.domain.tokens import SIGN_IN
from skilltrail.repository import SkillRepository

Identify = Callable[[str], Actor | None]
_MOST_OF_THE_LINK = 50
# A browser drops a cookie of more than 4,096 bytes, and a proxy may refuse that much in headers.
_LONGEST_NOTICE_BYTES = 1_500


@dataclass
class Session:
    """A sign-in, as one request has it. Its cookie is a secret of its own, so the browser has no token."""

    secret: str = field(repr=False)
    identity: Actor
    # Shown once, on the next page.
    notice: Flash | None = None

    @property
    def form_key(self) -> str:
        """Every form sends this back; another site cannot read it."""
        return hmac.new(self.secret.encode(), b"form", "sha256").hexdigest()


class Sessions:
    """Starts, finds and ends sign-ins. The store and the browser hold them, so any server can take a request.

    The exception is the link that `serve` prints, which lasts as long as the process.
    """

    def __init__(self, repository: SkillRepository, identify: Identify, *, secure: bool) -> None:
        self.secure = secure
        self._repository, self._identify = repository, identify
        self._by_link: deque[Session] = deque(maxlen=_MOST_OF_THE_LINK)

    def start(self, token: str) -> Session | None:
        """A new sign-in, if the token is in force. An agent's is for the API, and opens no page."""
        identity = self._identify(token) if token else None
        if identity is None or (identity.is_agent and identity.authenticated):
            return None
        if identity.token:
            return Session(self._repository.sign_ins.start(identity), identity)
        self._by_link.append(session := Session(secrets.token_urlsafe(), identity))
        return session

    def find(self, request: Request) -> Session | None:
        """The request's sign-in. Nothing is cached, so signing out or revoking holds at once, everywhere."""
        if not (secret := request.cookies.get(self.cookie_name(request))):
            return None
        linked = self._linked(secret)
        identity = linked.identity if linked else self._repository.sign_ins.find(secret)
        return identity and Session(secret, identity, self._notice(request, secret))

    def end(self, session: Session) -> None:
        """Signs out."""
        if linked := self._linked(session.secret):
            self._by_link.remove(linked)
        else:
            self._repository.sign_ins.end(session.secret)

    def set_cookie(self, request: Request, response: Response, value: str | None, suffix: str = "") -> None:
        """Sets a cookie, or with None removes it."""
        seconds = int(SIGN_IN.total_seconds()) if value else 0
        # Lax, so that a link to a proposal works from a chat. No GET changes anything.
        name = self.cookie_name(request) + suffix
        response.set_cookie(name, value or "", seconds, secure=self.secure, httponly=True, samesite="lax")

    def save_notice(self, request: Request, response: Response, session: Session) -> None:
        """Hands the session's notice to the browser, signed, for whichever server shows the next page."""
        value = None
        if notice := session.notice:
            text = notice.text.encode(errors="replace")
            shown = text[:_LONGEST_NOTICE_BYTES].decode(errors="ignore")
            shown += "…" * (len(text) > _LONGEST_NOTICE_BYTES)
            value = URLSafeSerializer(session.secret).dumps(notice._replace(text=shown))
        self.set_cookie(request, response, value, "-notice")

    def cookie_name(self, request: Request) -> str:
        """A browser shares a host's cookies among its ports, so two local servers need two names."""
        return "__Host-skilltrail" if self.secure else f"skilltrail-{request.url.port or 80}"

    def _linked(self, secret: str) -> Session | None:
        sent = secret.encode()
        return next((it for it in list(self._by_link) if hmac.compare_digest(it.secret.encode(), sent)), None)

    def _notice(self, request: Request, secret: str) -> Flash | None:
        try:
            signed = request.cookies.get(f"{self.cookie_name(request)}-notice", "")
            return Flash(*URLSafeSerializer(secret).loads(signed))
        except BadData:
            return None
