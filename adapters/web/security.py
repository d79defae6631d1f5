"""What every request must pass, and what every response carries."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skilltrail.adapters.loopback import LOOPBACK
from skilltrail.domain.errors import InvalidInputError

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # With no-referrer, a browser would send our own forms with `Origin: null`.
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


def origin_of(public_url: str) -> str:
    """The URL as a browser writes it in an Origin header."""
    try:
        url = urlsplit(public_url.strip())
        usual_port = url.port == {"http": 80, "https": 443}[url.scheme]
        if url.hostname and not (url.path.strip("/") or url.query or url.fragment or url.username):
            authority = url.netloc.rpartition(":")[0] if usual_port else url.netloc
            return f"{url.scheme}://{authority.lower().encode('idna').decode()}"
    except (KeyError, ValueError):
        pass
    raise InvalidInputError(
        "A public URL is a scheme and a host with no path, like https://skills.example.com."
    )


class SecurityMiddleware:
    """Refuses a name that is not ours (DNS rebinding), and a write that another site started."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str], public_origin: str | None) -> None:
        self._app = app
        self._public_origin = public_origin
        self._hosts = {*LOOPBACK, *map(str.lower, hosts)}
        if public_origin:
            self._hosts.add(str(urlsplit(public_origin).hostname))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                if scope["path"].startswith("/static/"):
                    MutableHeaders(scope=message)["cache-control"] = "no-cache"
            await send(message)

        return await (self._refusal(scope) or self._app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in self._hosts:
            return PlainTextResponse("This server does not go by that name; start it with --public-url.", 400)
        own = (None, f"http://{host}", self._public_origin)
        site = headers.get("sec-fetch-site", "none")
        is_foreign = headers.get("origin") not in own or site not in ("same-origin", "none")
        if is_foreign and scope["method"] not in ("GET", "HEAD"):
            return PlainTextResponse("That request came from another site, so nothing was done.", 403)
        return None
