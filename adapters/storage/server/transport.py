"""Requests to a team server, with the standard library alone."""

import http.client
import os
import ssl
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from textwrap import shorten
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import orjson

from skilltrail.adapters.api_version import API_VERSION, NO_SUCH_ROUTE, VERSION_HEADER, stated_version
from skilltrail.adapters.loopback import is_loopback
from skilltrail.adapters.storage.shared.upstream import TIMEOUT, is_readable, pop_each
from skilltrail.adapters.wire import MAX_BODY_BYTES, TooLargeError, decode_error
from skilltrail.domain.errors import (
    InvalidInputError,
    NotAllowedError,
    SkillError,
    StoreError,
    UnreachableError,
)
from skilltrail.domain.tokens import is_token

CONNECT_SECONDS = 5.0
_MALFORMED_URL = (
    "A server's URL looks like https://skills.example.com, with no password or query; "
    "the token goes in SKILLTRAIL_TOKEN."
)


class Transport:
    """An HTTP client that keeps its connections. It follows no redirect, which would leak the token."""

    def __init__(self, url: str, token: str, *, allow_http: bool) -> None:
        self._idle: deque[http.client.HTTPConnection] = deque()
        self._process = os.getpid()
        try:
            parts = urlsplit(url)
            self._host, self._port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise InvalidInputError(_MALFORMED_URL) from None
        has_extras = "@" in url or parts.query or parts.fragment
        if not self._host or has_extras or " " in url or not url.isprintable():
            raise InvalidInputError(_MALFORMED_URL)
        self._is_secure = parts.scheme == "https"
        self._prefix = quote(parts.path.rstrip("/"), safe="/%")
        self.name = f"{parts.scheme}://{parts.netloc.lower()}{self._prefix}"
        if not (self._is_secure or allow_http or is_loopback(self._host)):
            raise NotAllowedError(
                f"{self.name} would get your token unencrypted; use https, or on a network that you trust "
                "set SKILLTRAIL_ALLOW_HTTP=1."
            )
        if not is_token(token):
            problem = "does not hold a token" if token else "is not set"
            raise NotAllowedError(
                f"SKILLTRAIL_TOKEN {problem}; an admin of {self.name} can run `skilltrail token create`."
            )
        self.token = token
        # As the server's last answer stated it.
        self.server_version = API_VERSION

    def get(self, path: str, query: Mapping[str, object] | None = None, timeout: float = TIMEOUT) -> Any:
        """The JSON that a route answers. Parameters that are None are left out."""
        given = {name: value for name, value in (query or {}).items() if value is not None}
        target = f"{path}?{urlencode(given, errors='replace')}" if given else path
        return self.send("GET", target, None, timeout)

    def send(self, method: str, path: str, body: object, timeout: float = TIMEOUT) -> Any:
        """Sends JSON and returns the answer's, waiting out a rate limit for up to `timeout`."""
        encoded = None if body is None else orjson.dumps(body)
        if encoded and len(encoded) > MAX_BODY_BYTES:
            raise TooLargeError(MAX_BODY_BYTES)
        with self._answer(method, path, encoded, timeout) as response:
            return self._decoded(response.read())

    def lines(self, path: str) -> Iterator[Any]:
        """A stream of JSON values, one a line. It ends in `null`, so that a cut one is noticed."""
        with self._answer("GET", path, None, TIMEOUT) as response:
            while (value := self._decoded(response.readline())) is not None:
                yield value
            response.read()

    def download(self, path: str) -> AbstractContextManager[http.client.HTTPResponse]:
        """A binary answer, to be read to its end."""
        return self._answer("GET", path, None, TIMEOUT)

    def close(self) -> None:
        for connection in pop_each(self._idle):
            connection.close()

    __del__ = close

    @contextmanager
    def _answer(
        self, method: str, path: str, body: bytes | None, timeout: float
    ) -> Iterator[http.client.HTTPResponse]:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        headers[VERSION_HEADER] = str(API_VERSION)
        deadline = time.monotonic() + timeout
        while True:
            with self._connection(timeout) as connection:
                connection.request(method, self._prefix + path, body, headers)
                response = connection.getresponse()
                self.server_version = stated_version(response.getheader(VERSION_HEADER))
                if response.status == 200:
                    yield response
                    return
                content = response.read()
            error, pause = self._refusal(response, content)
            if pause is None or time.monotonic() + pause > deadline:
                raise error
            time.sleep(pause)

    @contextmanager
    def _connection(self, timeout: float) -> Iterator[http.client.HTTPConnection]:
        connection = self._take_idle() or self._connect(timeout)
        try:
            connection.sock.settimeout(timeout)
            yield connection
        except BaseException as error:
            connection.close()
            if isinstance(error, OSError | http.client.HTTPException):
                raise self._unreachable(_cause(error), uncertain=True) from None
            raise
        self._idle.append(connection)

    def _take_idle(self) -> http.client.HTTPConnection | None:
        if self._process != os.getpid():
            self._process = os.getpid()
            self.close()  # After a fork, these are the parent's. Closing our handles does not end them.
        for connection in pop_each(self._idle):
            # An idle connection is readable only when the server has closed it.
            if connection.sock and not is_readable(connection.sock):
                return connection
            connection.close()
        return None

    def _connect(self, timeout: float) -> http.client.HTTPConnection:
        timeout = min(timeout, CONNECT_SECONDS)
        connection = (
            http.client.HTTPSConnection(self._host, self._port or 443, timeout=timeout, context=self._tls)
            if self._is_secure
            else http.client.HTTPConnection(self._host, self._port or 80, timeout=timeout)
        )
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            if isinstance(error, ssl.SSLCertVerificationError):
                raise UnreachableError(
                    f"The certificate of {self.name} is not trusted ({error.verify_message}); renew it, "
                    "or name its issuer's certificate in SSL_CERT_FILE."
                ) from None
            raise self._unreachable(_cause(error)) from None
        return connection

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def _refusal(self, response: http.client.HTTPResponse, content: bytes) -> tuple[SkillError, float | None]:
        """The error, and how long to wait if trying again will help."""
        status = response.status
        try:
            fields = orjson.loads(content)
            error = decode_error(fields)
        except (ValueError, KeyError, TypeError):
            return self._foreign_refusal(status), 1.0 if status == 429 else None
        if status == 429:
            return UnreachableError(str(error)), float(fields.get("retry_after", 1))
        if status == 503:
            return UnreachableError(str(error), bool(fields.get("uncertain"))), None
        theirs = self.server_version
        if theirs != API_VERSION and (status == 400 or str(error).startswith(NO_SUCH_ROUTE)):
            return self._mismatch(theirs, error), None
        return error, None

    def _mismatch(self, theirs: int, error: SkillError) -> SkillError:
        """A request that a server of another release did not understand."""
        age, side = ("an earlier", "the server") if theirs < API_VERSION else ("a later", "this client")
        return InvalidInputError(
            f"{self.name} runs {age} release of Skilltrail, which does not take this request; "
            f"upgrade {side}. It said: {shorten(str(error), 160)}"
        )

    def _foreign_refusal(self, status: int) -> SkillError:
        """An answer from a proxy, or from some other program."""
        if status == 413:
            return InvalidInputError(
                f"A proxy before {self.name} finds the request too large; raise its limit."
            )
        if status >= 500 or status == 429:
            return self._unreachable(f"HTTP status {status}", uncertain=status != 429)
        if 300 <= status < 400:
            return StoreError(
                f"{self.name} redirects elsewhere; set SKILLTRAIL_STORE to the server's own URL."
            )
        return StoreError(
            f"{self.name} answers with HTTP status {status}; check that it is a Skilltrail server."
        )

    def _decoded(self, content: bytes) -> Any:
        try:
            return orjson.loads(content)
        except orjson.JSONDecodeError:
            raise self._unreachable("its answer is not a Skilltrail server's", uncertain=True) from None

    def _unreachable(self, cause: str, *, uncertain: bool = False) -> UnreachableError:
        return UnreachableError(
            f"{self.name} cannot be reached ({cause}); check that it is running.", uncertain
        )


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or (
        "no answer" if isinstance(error, OSError) else "a broken answer"
    )
