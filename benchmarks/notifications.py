"""Kills `skilltrail serve` again and again while it delivers events to a webhook, and counts what arrives.

Run as `python -m benchmarks.notifications [EVENTS] [KILLS] [local|postgres]`. It needs fork() and SIGKILL.
"""

from __future__ import annotations

import json
import multiprocessing
import os
import random
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

from standardwebhooks import Webhook, WebhookVerificationError

from benchmarks.cluster import Cluster
from skilltrail import SkillRepository
from skilltrail.adapters.cli import main as command_line

# Long enough for some kills to fall between a request and its answer.
ANSWER_SECONDS = 0.004
PATIENCE_SECONDS = 120


class Received(NamedTuple):
    headers: dict[str, str]
    body: bytes
    time: float

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class Receiver:
    """A webhook's receiver on loopback, which keeps every whole request. `answer` gives each its status."""

    def __init__(
        self, answer: Callable[[Received], int] = lambda _: 200, headers: Mapping[str, str] | None = None
    ) -> None:
        requests: list[Received] = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                length = int(self.headers.get("Content-Length", -1))
                if len(body := self.rfile.read(length)) != length:
                    return
                named = {name.lower(): value for name, value in self.headers.items()}
                requests.append(request := Received(named, body, time.monotonic()))
                self.send_response(answer(request))
                for name, value in (headers or {}).items():
                    self.send_header(name, value)
                self.end_headers()

            def handle(self) -> None:
                with suppress(ConnectionError):
                    super().handle()

            def log_message(self, *_: object) -> None:
                pass

        self.requests = requests
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class Result(NamedTuple):
    events: int
    # Those that fell while events were waiting.
    kills: int
    requests: int
    lost: int
    repeated: int
    out_of_order: int
    unverified: int


def run(folder: Path, events: int, kills: int, store: str = "local") -> Result:
    """Each server's life starts with new events, and ends after a random number of them have arrived."""
    rng, home = random.Random(0), folder / "home"
    servers = multiprocessing.get_context("forkserver")
    servers.set_forkserver_preload([__name__, "skilltrail.adapters.web.server"])
    with (
        SkillRepository(True, home=home, store=store, actor="user:ada") as repository,
        Receiver(lambda _: time.sleep(ANSWER_SECONDS) or 200) as receiver,
    ):
        webhook, secret = repository.notifications.add(receiver.url)
        share, unverified, mid_delivery = events // kills, 0, 0

        def lag() -> int:
            return repository.notifications.list()[0].lag

        for life in range(kills + 1):
            while repository.trail.position() < webhook.position + min(events, share * (life + 2)):
                number = repository.trail.position()
                repository.reject(str(repository.create(f"skill-{number}", "Steps.").id))
            seen = len(receiver.requests)
            server = servers.Process(target=_serve, args=(str(home), store))
            server.start()
            try:
                if life < kills:
                    wanted = seen + rng.randint(1, max(1, min(2 * share, lag() - (kills - life) - 2)))
                    _wait_for(lambda wanted=wanted: len(receiver.requests) >= wanted)
                    time.sleep(rng.uniform(0, 2 * ANSWER_SECONDS))
                else:
                    _wait_for(lambda: not lag())
            finally:
                server.kill()
                server.join()
            mid_delivery += bool(lag())
            # A signature is good for only five minutes.
            unverified += sum(not _verifies(secret, request) for request in receiver.requests[seen:])
        expected = set(range(webhook.position + 1, repository.trail.position() + 1))
    positions = [request.json["position"] for request in receiver.requests]
    return Result(
        events=len(expected),
        kills=mid_delivery,
        requests=len(positions),
        lost=len(expected.difference(positions)),
        repeated=len(positions) - len(set(positions)),
        out_of_order=sum(later - earlier not in (0, 1) for earlier, later in pairwise(positions)),
        unverified=unverified,
    )


def _serve(home: str, store: str) -> None:
    with open(os.devnull, "w") as sys.stdout:
        command_line.run(["--home", home, "--store", store, "serve", "--port", "0"])


def _wait_for(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError("The server stopped delivering.")
        time.sleep(0.002)


def _verifies(secret: str, request: Received) -> bool:
    try:
        Webhook(secret).verify(request.body, request.headers)
    except WebhookVerificationError:
        return False
    return True


def main(events: str = "1000", kills: str = "100", store: str = "local") -> None:
    with ExitStack() as stack:
        os.chdir(folder := stack.enter_context(tempfile.TemporaryDirectory()))
        if store == "postgres":
            store = stack.enter_context(Cluster(fsync=True)).url()
        result = run(Path(folder), int(events), int(kills), store)
    print(", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in result._asdict().items()))
    sys.exit(bool(result.lost or result.out_of_order or result.unverified))


if __name__ == "__main__":
    main(*sys.argv[1:])
