"""Running a person's command: on scratch copies, within limits, and without our credentials."""

import asyncio
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

from skilltrail.adapters.evals.process_groups import START_OPTIONS, ProcessGroup
from skilltrail.domain.tree import Files
from skilltrail.projections.folders.atomic import create_folder

_OUR_PREFIX = "SKILLTRAIL_"
_OUR_SECRETS = ("SKILLTRAIL_TOKEN", "SKILLTRAIL_STORE", "SKILLTRAIL_OIDC_CLIENT_SECRET")
# These open a store on PostgreSQL.
_DATABASE_CREDENTIALS = ("PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE", "PGSSLKEY")
# A store called "local" is no secret, and many variables hold that word.
_SHORTEST_SECRET = 16
_CLOSING_SECONDS = 2


class Finished(NamedTuple):
    """How a command ended. `failure` says why, unless it exited with 0."""

    failure: str | None
    output: str
    errors: str


class Scratch:
    """The temporary folder of one command."""

    def __init__(self, path: str) -> None:
        self._path = path

    def folder(self, path: str, files: Files) -> str:
        """Makes a folder with these files."""
        create_folder(folder := os.path.join(self._path, path), files, self._path)
        return folder

    def skill(self, place: str, name: str, files: Files) -> str:
        """The value of a variable such as SKILL_DIR: a copy under the skill's name, or "" for no skill."""
        return self.folder(os.path.join(place, name), files) if files else ""

    def environment(self, **variables: str) -> dict[str, str]:
        """Ours without what opens the store, under any name. A `skilltrail` there finds an empty home."""
        secrets = [os.environ.get(name, "").strip() for name in _OUR_SECRETS]
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_OUR_PREFIX) and name not in _DATABASE_CREDENTIALS
            if not any(len(secret) >= _SHORTEST_SECRET and secret in value for secret in secrets)
        }
        return {**inherited, "SKILLTRAIL_HOME": os.path.join(self._path, "home"), **variables}


@contextmanager
def scratch() -> Iterator[Scratch]:
    """A temporary folder that is gone after the block."""
    with tempfile.TemporaryDirectory(prefix="skilltrail-", ignore_cleanup_errors=True) as path:
        yield Scratch(path)


async def run_command(
    command: str | Sequence[str],
    environment: Mapping[str, str],
    *,
    most_bytes: int,
    folder: str | None = None,
    text: str = "",
) -> Finished:
    """Runs a shell's line, or a program with its arguments, with `text` on standard input.

    All that it started is stopped when it exits, prints more than `most_bytes`, or is cancelled.
    """
    watcher = _Watcher(most_bytes)
    with tempfile.TemporaryFile() as stdin:
        stdin.write(text.encode())
        stdin.seek(0)
        starting = asyncio.create_task(_start(command, watcher, stdin=stdin, cwd=folder, env=environment))
        try:
            await asyncio.shield(starting)  # Cancelled halfway, it would leave a group that we cannot name.
            await watcher.ended.wait()
        finally:
            transport, group = await starting
            group.kill()
            await _close(transport, watcher)
    if watcher.is_flooded:
        return Finished(f"It printed more than {most_bytes:,} bytes, and was stopped.", "", "")
    status = transport.get_returncode()
    output, errors = (watcher.printed[it].decode(errors="replace").replace("\r\n", "\n") for it in (1, 2))
    return Finished(f"It exited with status {status}." if status else None, output, errors)


class _Watcher(asyncio.SubprocessProtocol):
    def __init__(self, most_bytes: int) -> None:
        self.printed = {1: bytearray(), 2: bytearray()}
        self.ended = asyncio.Event()
        self.closed = asyncio.Event()
        self._room = most_bytes

    @property
    def is_flooded(self) -> bool:
        return self._room < 0

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._room -= len(data)
        if self.is_flooded:
            self.ended.set()
        else:
            self.printed[fd] += data

    def process_exited(self) -> None:
        self.ended.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def _start(
    command: str | Sequence[str], watcher: _Watcher, **options: Any
) -> tuple[asyncio.SubprocessTransport, ProcessGroup]:
    loop = asyncio.get_running_loop()
    options |= START_OPTIONS
    if isinstance(command, str):
        transport, _ = await loop.subprocess_shell(lambda: watcher, command, **options)
    else:
        program, *arguments = command
        transport, _ = await loop.subprocess_exec(lambda: watcher, program, *arguments, **options)
    return transport, ProcessGroup(transport.get_pid())


async def _close(transport: asyncio.SubprocessTransport, watcher: _Watcher) -> None:
    # A process that has left the group can hold the pipes open.
    with closing(transport), suppress(TimeoutError):
        await asyncio.wait_for(watcher.closed.wait(), _CLOSING_SECONDS)
