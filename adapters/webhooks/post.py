"""One signed request to a receiver, as Standard Webhooks describes it."""

import http.client
import ssl
from datetime import UTC, datetime
from functools import cache
from urllib import request
from urllib.error import URLError
from urllib.parse import urlsplit

import orjson
from standardwebhooks import Webhook as Signer

from skilltrail.adapters.loopback import is_loopback
from skilltrail.domain.webhooks import SendResult

# How long a receiver may stay silent.
TIMEOUT_SECONDS = 15.0


def post(url: str, secret: str, message_id: str, message: object) -> SendResult:
    """Only a 2xx status succeeds. Nothing that the receiver says is kept, but for its status."""
    body, moment = orjson.dumps(message), datetime.now(UTC)
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Skilltrail",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": Signer(secret).sign(message_id, moment, body),
    }
    try:
        with _opener_for(url).open(request.Request(url, body, headers), timeout=TIMEOUT_SECONDS) as response:
            status, pause = response.status, response.headers.get("Retry-After", "")
    except (OSError, http.client.HTTPException) as error:
        return SendResult(None, f"The receiver cannot be reached ({_cause(error)}).")
    if 200 <= status < 300:
        return SendResult(status)
    advice = "; add the URL that it redirects to" if 300 <= status < 400 else ""
    seconds = int(pause) if pause.isdecimal() and len(pause) < 10 else 0
    return SendResult(status, f"The receiver answered with status {status}{advice}.", seconds)


def _opener_for(url: str) -> request.OpenerDirector:
    """It follows no redirect, and uses the environment's proxy for any other machine."""
    opener = request.OpenerDirector()
    opener.add_handler(request.ProxyHandler({} if is_loopback(urlsplit(url).hostname or "") else None))
    opener.add_handler(request.HTTPHandler())
    opener.add_handler(request.HTTPSHandler(context=_tls()))
    opener.add_handler(request.UnknownHandler())
    return opener


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _cause(error: Exception) -> str:
    if isinstance(error, URLError) and isinstance(error.reason, Exception):
        error = error.reason
    if isinstance(error, OSError):
        return error.strerror or ("no answer" if isinstance(error, TimeoutError) else "the connection failed")
    return "its answer is not HTTP"
