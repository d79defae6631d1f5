"""Stores of every kind, and the way for any actor to reach them."""

import asyncio
import atexit
import os
import socket
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from unittest import mock

import psycopg
import pytest
import uvicorn
from starlette.responses import PlainTextResponse

from benchmarks.cluster import Cluster, binaries
from skilltrail import SkillManager, SkillRepository
from skilltrail.adapters.team.access import LIMITS
from skilltrail.adapters.team.server import TeamApp
from skilltrail.domain.actors import actor_named, is_agent
from tests.systems import IS_WINDOWS

# The last adds little to the two before it, so it is for the longer run.
SHARED = ["local", "postgres", "server", *(["server-on-postgres"] if os.environ.get("EVERY_STORE") else [])]


def new_cluster(*, fsync=False):
    if IS_WINDOWS:
        pytest.skip("The tests' own PostgreSQL is started as on Unix.")
    if not binaries():
        reason = "PostgreSQL is not installed (no initdb in /usr/lib/postgresql or on the PATH)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return Cluster(fsync=fsync)


@cache
def cluster():
    """One for the whole run."""
    started = new_cluster().__enter__()
    atexit.register(started.__exit__)
    # Checking a SCRAM password would be a third of the work of each new connection.
    started.run(f"SET password_encryption = md5; ALTER ROLE CURRENT_USER PASSWORD '{started.password}'")
    return started


@cache
def _administrator():
    connection = psycopg.connect(cluster().url(), autocommit=True)
    atexit.register(connection.close)
    return connection


def empty_database():
    _administrator().execute(
        """SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'skilltrail';
        DROP SCHEMA IF EXISTS skilltrail CASCADE"""
    )
    return cluster().url()


class Place:
    """All actors share a home, as on one machine, unless they name a `machine` of their own."""

    def __init__(self, home, store):
        self.home, self.store = home, store
        self._opened = []

    def settings(self, actor, machine=None):
        home = self.home.with_name(machine) if machine else self.home
        return {"home": str(home), "store": self.store, "actor": actor}

    def open(self, actor, machine=None, **options):
        if self.store == ":memory:" and self._opened:
            return self._opened[0].acting_as(actor_named(actor))
        self._opened.append(SkillRepository(**self.settings(actor, machine), **options))
        return self._opened[-1]

    def manager(self, actor, machine=None):
        with mock.patch.dict(os.environ, environment(self.settings(actor, machine))):
            self._opened.append(SkillManager())
        return self._opened[-1]

    def close(self):
        for repository in self._opened:
            repository.close()


class Served(Place):
    """A real server on a port of its own, in a thread. People are admins, unless a token is made first."""

    def __init__(self, home, store, limits=LIMITS):
        self.behind, self._limits = Place(home.with_name("server"), store), limits
        self.port, self._secrets = 0, {}
        self.start()
        super().__init__(home, f"http://127.0.0.1:{self.port}")

    def token(self, actor, role=None):
        if actor not in self._secrets:
            role = role or ("agent" if is_agent(actor) else "admin")
            self._secrets[actor] = self.repository.tokens.issue(actor, role)[1]
        return self._secrets[actor]

    def settings(self, actor, machine=None):
        return {**super().settings(actor, machine), "token": self.token(actor)}

    def start(self):
        self.repository = self.behind.open("user:operator", approved_only=True)
        self.app = TeamApp(self.repository, PlainTextResponse("The page."), self._limits)
        self._running = ExitStack()
        self.port = self._running.enter_context(serving(self.app, self.port))

    def stop(self):
        self._running.close()
        self.behind.close()

    def close(self):
        super().close()
        self.stop()


class _Server(uvicorn.Server):
    """uvicorn's own takes a fifth of a second to stop."""

    def __init__(self, app):
        super().__init__(uvicorn.Config(app, log_config=None, access_log=False, interface="asgi3", ws="none"))
        self.up, self.down = threading.Event(), threading.Event()

    async def main_loop(self):
        self.up.set()
        await asyncio.to_thread(self.down.wait)

    async def shutdown(self, sockets=None):
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await self.lifespan.shutdown()
        await asyncio.gather(*self.server_state.tasks, return_exceptions=True)


@contextmanager
def serving(app, port=0):
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = _Server(app)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        assert server.up.wait(30)
        try:
            yield listener.getsockname()[1]
        finally:
            server.down.set()
            thread.join()


@contextmanager
def place_of(kind, home):
    store = empty_database() if "postgres" in kind else kind if kind == ":memory:" else "local"
    place = (Served if "server" in kind else Place)(home, store)
    try:
        yield place
    finally:
        place.close()


def environment(settings):
    return {f"SKILLTRAIL_{name.upper()}": value for name, value in settings.items()}


def eventually(look, seconds=30):
    """For what a background thread or a restart brings about."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found
