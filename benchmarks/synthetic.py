"""Large histories, written straight to a home. They are real ones: they verify, and take further commands."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path

import orjson

from skilltrail import SkillRepository
from skilltrail.adapters.storage.event_store import SNAPSHOT_INTERVAL
from skilltrail.adapters.storage.local import HISTORY_FILE
from skilltrail.domain.chain import FORMAT, GENESIS, chain_hash, with_hash
from skilltrail.domain.clock import timestamp
from skilltrail.domain.records import read_record
from skilltrail.domain.scopes import USER
from skilltrail.domain.skill import Skill, evolve
from skilltrail.domain.tree import DOCUMENT, TreeEntry, digest_of, encode_tree

START = datetime(2026, 1, 1, tzinfo=UTC)
AGENTS, PEOPLE = 20, 5
_STEPS = "".join(f"{n}. Check that part {n} of the service answers.\n" for n in range(1, 9))

# A skill's name, the actor, the reason's digest, and the event.
Step = tuple[str, str, str | None, dict[str, object]]


def skill_name(number: int) -> str:
    return f"skill-{number:05}"


def build_store(home: Path, events: int, skills: int = 10_000) -> Path:
    """A new home with this many events, one a second from START, and its views and folders.

    Agents take the skills in turn. Each change is proposed with a reason and text of its own, approved by a
    person, and lands: three events and three blobs.
    """
    SkillRepository(home=home, store="local").close()
    with closing(sqlite3.connect(home / HISTORY_FILE)) as database, database:
        database.execute("PRAGMA cache_size=-200000")
        blobs: dict[str, bytes] = {}
        rows = _rows(islice(_steps(skills, blobs), events))
        while page := list(islice(rows, 30_000)):
            database.executemany("INSERT INTO events VALUES (?,?,?,?)", page)
            database.executemany("INSERT OR IGNORE INTO blobs VALUES (?,?)", blobs.items())
            blobs.clear()
    with SkillRepository(home=home, store="local", as_found=True) as repository:
        repository.rebuild()
    with closing(sqlite3.connect(home / HISTORY_FILE)) as database, database:
        database.executemany("INSERT INTO snapshots VALUES (?,?,'snapshot',?)", list(_snapshots(database)))
        database.execute("DELETE FROM touched")  # Or the first command would rebuild the views.
    return home


def _steps(skills: int, blobs: dict[str, bytes]) -> Iterator[Step]:
    def add(content: bytes) -> str:
        blobs[digest := digest_of(content)] = content
        return digest

    trees: dict[str, str] = {}
    for number in count():
        name, revision = skill_name(number % skills), number // skills + 1
        text = (
            f"---\nname: {name}\ndescription: Look after {name}.\n---\n\n{_STEPS}Wait {revision} seconds.\n"
        )
        tree = add(encode_tree({DOCUMENT: TreeEntry(add(text.encode()))}))
        reason = add(f"Run {number} timed out.".encode())
        agent, person, proposal = f"agent:a{number % AGENTS}", f"user:p{number % PEOPLE}", f"skl-{number:08x}"
        action, kind = ("patch", "patched") if revision > 1 else ("create", "created")
        change = {"action": action, "tree": tree}
        offer: dict[str, object] = {"type": "proposed", "id": proposal, "change": change}
        verdict = {"id": proposal, "action": action, "tree": tree, "revision": revision}
        landed = {"type": kind, **verdict, "approved_by": [person]}
        if revision > 1:
            change["base"], offer["revision"], landed["previous"] = trees[name], revision - 1, revision - 1
        trees[name] = tree
        yield name, agent, reason, offer
        yield name, person, None, {"type": "approved", **verdict}
        yield name, agent, reason, landed


def _rows(steps: Iterator[Step]) -> Iterator[tuple[str, int, str, bytes]]:
    versions: dict[str, int] = {}
    head = GENESIS
    for position, (name, actor, reason, event) in enumerate(steps, 1):
        versions[name] = version = versions.get(name, 0) + 1
        time = timestamp(START + timedelta(seconds=position))
        place = {"format": FORMAT, "position": position, "scope": USER, "name": name, "version": version}
        why = {"reason": reason} if reason else {}
        body = orjson.dumps({**place, "time": time, "actor": actor, **why, "event": event})
        head = chain_hash(head, body)
        yield f"{USER}/{name}", version, f"skill:{event['type']}", with_hash(head, body)


def _snapshots(database: sqlite3.Connection) -> Iterator[tuple[str, int, bytes]]:
    """Those that the commands would have left."""
    streams = "SELECT originator_id, max(originator_version) FROM events GROUP BY 1"
    states = "SELECT state FROM events WHERE originator_id = ? AND originator_version <= ? ORDER BY rowid"
    for stream, last in database.execute(streams).fetchall():
        if version := last - last % SNAPSHOT_INTERVAL:
            skill = Skill(scope=USER, name=stream.partition("/")[2])
            for (state,) in database.execute(states, (stream, version)):
                skill = evolve(skill, read_record(state))
            yield stream, version, skill.model_dump_json().encode()
