"""A server's new machines, round trips, idle streams and slow clients, on loopback.

    python -m benchmarks.server DATA [machines] [trips] [streams] [stalls]

The server is a process of its own, whose CPU time and memory are read from Linux's /proc.
"""

from __future__ import annotations

import os
import random
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from unittest import mock
from urllib.parse import urlsplit

from benchmarks.cluster import Cluster
from benchmarks.data import rows, write_library
from benchmarks.machine import Machine, milliseconds, print_table
from benchmarks.team import BODY, Team, serving
from skilltrail import SkillManager, SkillRepository
from skilltrail.adapters.storage.server.transport import Transport
from skilltrail.domain.tree import digest_of

ROUNDS = 5
STREAMS = 1_000
IDLE_SECONDS = 60
STALLS = 30
_MEMORY = ("VmRSS", "VmHWM")
_START = "from skilltrail import SkillManager; manager = SkillManager(); manager.discover()"
_FIRST = {
    "first prompt": f"{_START}; assert '<skill>' in manager.to_prompt()",
    "first search": f"{_START}; assert manager.search('fill in a PDF form')",
}


def machines(data: Path, folder: Path) -> None:
    """Each start is a new process in a new home, and the server makes each snapshot anew."""
    library = write_library(rows(data, "skills"), folder / "library")
    host = Machine(folder / "server", folder / "bytecode")
    host.compile()
    host.run(f"import {library} --approve", may_fail=True)
    git = [
        "git",
        "-C",
        str(library),
        "-c",
        "user.name=a",
        "-c",
        "user.email=a@example.com",
        "-c",
        "gc.auto=0",
    ]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Skills"], ["gc"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    times: dict[str, list[float]] = {}
    sizes: dict[str, int] = {}
    with serving(str(folder), home=str(host.home)) as team:
        for number in range(ROUNDS):
            clone = [
                "git",
                "clone",
                "--depth",
                "1",
                library.as_uri(),
                str(place := folder / f"clone-{number}"),
            ]
            started = time.perf_counter()
            subprocess.run(clone, check=True, capture_output=True)
            times.setdefault(job := "`git clone --depth 1`", []).append(
                1000 * (time.perf_counter() - started)
            )
            sizes[job] = _megabytes_in(place)
            for actor in ("agent:a", "user:b"):
                for what, code in _FIRST.items():
                    machine = Machine(folder / f"{number} {actor} {what}", folder / "bytecode")
                    machine.variables |= _variables(team.member(actor) | {"home": str(machine.home)})
                    times.setdefault(job := f"{what}, {actor}", []).append(machine.python("-c", code).ms)
                    sizes[job] = _megabytes_in(machine.home)
    cloning = median(next(iter(times.values())))
    print_table(
        ["a new machine", "ms", "of the clone's time", "MB on disk at exit"],
        [
            [job, milliseconds(median(each)), f"{median(each) / cloning:.2f}x", str(sizes[job])]
            for job, each in times.items()
        ],
    )


def trips(_: Path, folder: Path) -> None:
    with serving(str(folder)) as team:
        team.land("deploy")
        with (
            mock.patch.dict(os.environ, _variables(team.member("agent:a"))),
            SkillManager() as manager,
            mock.patch.object(Transport, "_answer", autospec=True, side_effect=Transport._answer) as sent,
        ):
            jobs: dict[str, Callable[[], object]] = {
                "`reload()`": manager.reload,
                "a patch": lambda: manager.patch_skill("deploy", "Step 7:", "Stage 7:"),
                "a new skill": lambda: manager.create_skill("other", BODY),
            }
            counts = []
            for job, work in jobs.items():
                sent.reset_mock()
                work()
                counts.append([job, str(sent.call_count)])
    print_table(["job", "round trips"], counts)


def streams(_: Path, folder: Path) -> None:
    """Every stream has a token of its own, so they share nothing."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    results = []
    with Cluster(fsync=True) as cluster:
        for label, store in (("SQLite", "local"), ("PostgreSQL", cluster.url())):
            with serving(str(folder / label), store) as team, ExitStack() as stack:
                team.land("deploy")
                tokens = [team.member(f"agent:{number}")["token"] for number in range(STREAMS)]
                agent = stack.enter_context(SkillRepository(**team.member("agent:a")))
                alone = _read_ms(agent)
                open_streams = [stack.enter_context(_asking(team, it, "/v1/events")) for it in tokens]
                for stream in open_streams:
                    _read_until(stream, b"id: ")
                time.sleep(2)
                before = _cpu_seconds(team.server_process)
                time.sleep(IDLE_SECONDS)
                share = (_cpu_seconds(team.server_process) - before) / IDLE_SECONDS
                beside = _read_ms(agent)
                started = time.perf_counter()
                agent.patch("deploy", "Step 7:", "Stage 7:")
                during = _read_ms(agent, times=20)
                for stream in open_streams:
                    _read_until(stream, b"skill:proposed")
                reached = 1000 * (time.perf_counter() - started)
                results.append([label, f"{share:.1%}", *map(milliseconds, (alone, beside, during, reached))])
    header = ["share of a core", "a read with none", "with them idle", "as they all get an event"]
    print_table([f"{STREAMS:,} streams", *header, "the event reaches all"], results)


def stalls(_: Path, folder: Path) -> None:
    """Each route has been asked once before, and each stalled client has had its first bytes."""
    with serving(str(folder)) as team, SkillRepository(home=f"{folder}/server", actor="user:b") as admin:
        source = folder / "large"
        source.mkdir()
        (source / "SKILL.md").write_text(f"---\nname: large\ndescription: A large skill.\n---\n{BODY}")
        (source / "data.bin").write_bytes(content := random.Random(0).randbytes(6 * 2**20))
        admin.import_skills(str(source), approve=True)
        token, results = team.member("user:b")["token"], []
        routes = ["/v1/history", "/v1/snapshot", "/v1/skills/large", "/v1/blobs", "/v1/blobs/{digest}"]
        for route in routes:
            path = route.format(digest=digest_of(content))
            with _asking(team, token, path) as client:
                _read_until(client, b"200 OK")
            _await_idle(server := team.server_process)
            Path(f"/proc/{server}/clear_refs").write_text("5")  # The peak starts anew.
            before = _megabytes(server, "VmRSS")
            with ExitStack() as stack:
                for client in [stack.enter_context(_asking(team, token, path)) for _ in range(STALLS)]:
                    _read_until(client, b"200 OK")
                _await_idle(server)
                results.append([f"`{route}`", *(f"{_megabytes(server, it) - before:+}" for it in _MEMORY)])
    print_table([f"{STALLS} stalled downloads of 6 to 8 MB", "the server's MB", "at the peak"], results)


@contextmanager
def _asking(team: Team, token: str, path: str) -> Iterator[socket.socket]:
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4_096)
        client.settimeout(120)
        client.connect(("127.0.0.1", urlsplit(team.store).port))
        client.sendall(
            f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
        )
        yield client


def _read_until(client: socket.socket, text: bytes) -> None:
    received = b""
    while text not in received:
        received += (piece := client.recv(4_096))
        assert piece, received


def _read_ms(repository: SkillRepository, times: int = 200) -> float:
    spans = []
    for _ in range(times):
        started = time.perf_counter()
        repository.archived()
        spans.append(1000 * (time.perf_counter() - started))
    return median(spans)


def _variables(settings: dict[str, str]) -> dict[str, str]:
    return {f"SKILLTRAIL_{name.upper()}": value for name, value in settings.items()}


def _cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _await_idle(process: int) -> None:
    while True:
        before = _cpu_seconds(process)
        time.sleep(1)
        if _cpu_seconds(process) - before < 0.03:
            return


def _megabytes(process: int, field: str) -> int:
    return int(Path(f"/proc/{process}/status").read_text().partition(f"{field}:")[2].split()[0]) // 2**10


def _megabytes_in(folder: Path) -> int:
    return sum(path.lstat().st_blocks for path in folder.rglob("*")) * 512 // 2**20


def main(data: Path, chosen: Sequence[str]) -> None:
    parts = [machines, trips, streams, stalls]
    for part in [it for it in parts if it.__name__ in chosen] or parts:
        with tempfile.TemporaryDirectory() as folder:
            part(data, Path(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
