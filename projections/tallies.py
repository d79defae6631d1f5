"""Each agent's tallies: a fold of the runs in the usage log, kept beside it with its position."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import orjson

from skilltrail.domain.learning.runs import Run, RunStep, Steps
from skilltrail.domain.learning.tallies import MAX_TALLIES, Evidence, Tally, tally_run, to_forget
from skilltrail.projections.database import Row, has_table
from skilltrail.projections.usage import UsageLog

OBSERVED = "skill:trajectory_observed"

_TABLES = {
    # `touched` is the position of the latest run; `mined` is how many runs there were at the last mining.
    "learning_tallies": """(agent TEXT, steps TEXT, tally BLOB, runs INTEGER, mined INTEGER, touched INTEGER,
        PRIMARY KEY (agent, steps)) WITHOUT ROWID""",
    "learning_runs": "(agent TEXT, id TEXT, position INTEGER, PRIMARY KEY (agent, id)) WITHOUT ROWID",
    "learning_agents": "(agent TEXT PRIMARY KEY, tallies INTEGER, weakest INTEGER) WITHOUT ROWID",
    "learning_position": "(one INTEGER PRIMARY KEY, position INTEGER)",
}
_READ = """SELECT steps, tally, mined FROM learning_tallies
    WHERE agent = ? AND steps IN (SELECT value FROM json_each(?))"""
_COUNT = """INSERT INTO learning_agents VALUES (?, ?, 0)
    ON CONFLICT DO UPDATE SET tallies = tallies + excluded.tallies"""
_WRITE = "INSERT OR REPLACE INTO learning_tallies VALUES (?,?,?,?,?,?)"
_NOTE_RUN = "INSERT OR REPLACE INTO learning_runs VALUES (?,?,?)"
_POSITION = "SELECT position FROM learning_position"
_ADVANCE = "INSERT OR REPLACE INTO learning_position VALUES (1, ?)"
_PAGE = 500


class Growth(NamedTuple):
    """A pattern that a run has added to."""

    agent: str
    runs: int
    runs_when_mined: int


class TallyState(NamedTuple):
    """What the runs up to a position came to. A backup carries it, since those runs may have been pruned."""

    position: int
    # Each with its agent, its runs at the last mining, and the position of its latest run.
    tallies: list[tuple[str, Tally, int, int]]
    # Agent, id and position.
    runs: list[tuple[str, str, int]]


def tally_state(log: UsageLog) -> TallyState | None:
    """The tallies, for a backup. It writes nothing, and is None where no run was ever tallied."""
    database = log.database
    with database.read():
        if not has_table(database, "learning_position"):
            return None
        rows = database.rows("SELECT agent, tally, mined, touched FROM learning_tallies")
        tallies = [(agent, Tally.from_json(tally), mined, touched) for agent, tally, mined, touched in rows]
        runs = database.rows("SELECT agent, id, position FROM learning_runs")
        return TallyState(database.value(_POSITION), tallies, runs) if runs else None


class Tallies:
    """The patterns in each agent's runs. Dropped, its tables are made again from the runs in the log."""

    def __init__(self, log: UsageLog) -> None:
        self._log = log
        self._database = log.database
        for table, columns in _TABLES.items():
            self._database.run(f"CREATE TABLE IF NOT EXISTS {table} {columns}")

    def catch_up(self) -> set[Growth]:
        """Takes in the new runs, and returns the patterns that grew."""
        grown: set[Growth] = set()
        # The log may be on another machine, so it is read before the lock is taken.
        while events := self._log.read(self._position(), _PAGE):
            with self._database.write(durable=False):
                done = self._position()
                for event in events:
                    if event["type"] == OBSERVED and event["position"] > done:
                        grown.update(self._add(event))
                last = max(done, events[-1]["position"])
                self._database.run(_ADVANCE, (last,))
            if len(events) < _PAGE:
                break
        return grown

    def agents(self) -> list[str]:
        """The agents that have runs."""
        return [agent for (agent,) in self._database.rows("SELECT agent FROM learning_agents ORDER BY 1")]

    def of(self, agent: str) -> list[Tally]:
        """An agent's tallies, the one touched last first."""
        query = "SELECT tally FROM learning_tallies WHERE agent = ? ORDER BY touched DESC, steps"
        return [Tally.from_json(tally) for (tally,) in self._database.rows(query, (agent,))]

    def evidence(self, agent: str, steps: Steps) -> Evidence | None:
        """What is known of one pattern."""
        query = "SELECT tally FROM learning_tallies WHERE agent = ? AND steps = ?"
        tally = self._database.value(query, (agent, _key(steps)))
        return Tally.from_json(tally).evidence if tally else None

    def position_of(self, agent: str, run_id: str) -> int | None:
        """Where a run is in the log, if it was tallied."""
        query = "SELECT position FROM learning_runs WHERE agent = ? AND id = ?"
        position: int | None = self._database.value(query, (agent, run_id))
        return position

    def run(self, agent: str, run_id: str) -> Run | None:
        """A run, or None once it has been pruned."""
        position = self.position_of(agent, run_id)
        events = self._log.read(position - 1, 1) if position else []
        return _run_of(events[0]) if events and events[0]["position"] == position else None

    def mark_mined(self, agent: str) -> None:
        """Notes that an agent's tallies were mined as they stand."""
        with self._database.write(durable=False):
            query = "UPDATE learning_tallies SET mined = runs WHERE agent = ? AND mined != runs"
            self._database.run(query, (agent,))

    def weakest(self, agent: str) -> int:
        """The runs of the rarest pattern that the last mining chose."""
        return self._database.value("SELECT weakest FROM learning_agents WHERE agent = ?", (agent,)) or 0

    def set_weakest(self, agent: str, runs: int) -> None:
        """Notes that number."""
        with self._database.write(durable=False):
            self._database.run("UPDATE learning_agents SET weakest = ? WHERE agent = ?", (runs, agent))

    def forget(self, spellings: Iterable[bytes]) -> None:
        """For a purge: if anything here holds one of these, starts again from the runs that the log has."""
        rows = (row for table in _TABLES for row in self._database.rows(f"SELECT * FROM {table}"))
        held = b"\0".join(c if isinstance(c, bytes) else str(c).encode() for row in rows for c in row)
        if any(spelling in held for spelling in spellings):
            with self._database.write():
                self._empty()
            self._database.value("PRAGMA wal_checkpoint(TRUNCATE)")

    def restore(self, state: TallyState) -> None:
        """Replaces the tallies with a backup's."""
        database = self._database
        with database.write():
            self._empty()
            database.run_many(_WRITE, [_row(*held) for held in state.tallies])
            database.run_many(_NOTE_RUN, state.runs)
            counts = Counter(agent for agent, *_ in state.tallies)
            database.run_many(_COUNT, [(agent, counts[agent]) for agent in {run[0] for run in state.runs}])
            database.run(_ADVANCE, (state.position,))

    def _empty(self) -> None:
        for table in _TABLES:
            self._database.run(f"DELETE FROM {table}")

    def _position(self) -> int:
        return self._database.value(_POSITION) or 0

    def _add(self, event: Mapping[str, Any]) -> Iterable[Growth]:
        try:
            agent, run, position = event["agent"], _run_of(event), event["position"]
            added = {_key(tally.steps): tally for tally in tally_run(run)}
        except (KeyError, TypeError):
            return ()  # One client of a shared log must not stop everyone's learning.
        if self.position_of(agent, run.id):
            return ()
        database = self._database
        database.run(_NOTE_RUN, (agent, run.id, position))
        stored = database.rows(_READ, (agent, orjson.dumps(list(added)).decode()))
        tallies = added | {key: Tally.from_json(tally).plus(added[key]) for key, tally, _ in stored}
        mined = {key: runs for key, _, runs in stored}
        database.run_many(
            _WRITE, [_row(agent, it, mined.get(key, 0), position) for key, it in tallies.items()]
        )
        if len(stored) < len(added) or not added:
            self._count(agent, len(added) - len(stored))
        return [Growth(agent, tally.evidence.runs, mined.get(key, 0)) for key, tally in tallies.items()]

    def _count(self, agent: str, new: int) -> None:
        database = self._database
        database.run(_COUNT, (agent, new))
        if database.value("SELECT tallies FROM learning_agents WHERE agent = ?", (agent,)) > MAX_TALLIES:
            forgotten = [(agent, _key(steps)) for steps in to_forget(self.of(agent))]
            database.run_many("DELETE FROM learning_tallies WHERE agent = ? AND steps = ?", forgotten)
            database.run(_COUNT, (agent, -len(forgotten)))


def event_fields(agent: str, run: Run) -> dict[str, Any]:
    """A run as the usage log and the bus carry it."""
    calls = [call._asdict() for call in run.calls]
    return {"agent": agent, "run_id": run.id, "succeeded": run.succeeded, "task": run.task, "calls": calls}


def _run_of(event: Mapping[str, Any]) -> Run:
    calls = tuple(RunStep(**call) for call in event["calls"])
    return Run(str(event["run_id"]), calls, bool(event["succeeded"]), event["task"])


def _row(agent: str, tally: Tally, mined: int, touched: int) -> Row:
    return agent, _key(tally.steps), tally.to_json(), tally.evidence.runs, mined, touched


def _key(steps: Steps) -> str:
    return "\n".join(steps)
