"""A PostgreSQL of one's own on loopback, from the installed binaries. The tests use it too."""

from __future__ import annotations

import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from typing import Any, Self

import psycopg

USER = "skilltrail"
START_SECONDS = 60


def binaries() -> str | None:
    debian = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True)
    initdb = next(iter(debian), None) or shutil.which("initdb")
    return initdb and os.path.dirname(os.path.realpath(initdb))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Cluster:
    def __init__(self, *, fsync: bool) -> None:
        self.port = free_port()
        self.password = os.urandom(9).hex()
        self._fsync = fsync
        self.folder = tempfile.mkdtemp(prefix="skilltrail-pg-")
        self._process: subprocess.Popen[bytes] | None = None
        # PostgreSQL refuses to run as root.
        self._as_owner: dict[str, Any] = {"cwd": self.folder}
        if os.getuid() == 0:
            shutil.chown(self.folder, "nobody")
            self._as_owner |= {"user": "nobody", "group": 65534, "extra_groups": []}
        with open(f"{self.folder}/password", "w") as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(self.password)
        options = [
            "-U",
            USER,
            "--pwfile=password",
            "--auth=password",
            "--no-sync",
            "-E",
            "UTF8",
            "--no-locale",
        ]
        subprocess.run(
            [f"{binaries()}/initdb", *options, "data"], capture_output=True, check=True, **self._as_owner
        )

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
        shutil.rmtree(self.folder)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://{USER}:{self.password}@127.0.0.1:{self.port}/{database}?sslmode=disable"

    def run(self, sql: str, database: str = "postgres") -> list[tuple[Any, ...]]:
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def start(self) -> None:
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "fsync": "on" if self._fsync else "off",
            "max_connections": 200,
        }
        command = [f"{binaries()}/postgres", "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            # After a kill, it refuses to start until the last of its old processes is gone.
            if self._process is None or self._process.poll() is not None:
                with open(f"{self.folder}/log", "ab") as log:
                    self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_owner)
            with suppress(psycopg.OperationalError):
                self.run("SELECT 1")
                return
            time.sleep(0.02)
        raise RuntimeError(f"PostgreSQL did not start; see {self.folder}/log.")

    def kill(self) -> None:
        """Every process at once, with no chance to write anything."""
        assert self._process
        self.signal_all(signal.SIGKILL)
        self._process.wait()
        self._process = None

    def signal_all(self, number: int) -> None:
        assert self._process
        # Stopped first, so that it starts no new process meanwhile.
        self._process.send_signal(signal.SIGSTOP)
        listed = subprocess.run(["pgrep", "-P", str(self._process.pid)], capture_output=True, check=False)
        for process in [*map(int, listed.stdout.split()), self._process.pid]:
            with suppress(ProcessLookupError):
                os.kill(process, number)
