"""The index of uses: which agent was handed which revision, when and in which run, and how that came out.

It follows the usage log in steps, so that recording a use stays one insert, and it is brought level before
each question. The same statements serve SQLite and PostgreSQL.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from skilltrail.domain.clock import timestamp
from skilltrail.projections.database import Database, Row

# Whoever records an event whose position is a multiple of this takes the index one step further.
STEP = 256
_PAGE = 10_000
# A run can end after the period in which it used a skill.
_OUTCOMES_AWAITED = timedelta(days=1)
_END_OF_TIME = "9999"
# The tables of rows, each with the first columns, which are its key.
_KEYS = {"uses": ("name", "digest", "time", "position"), "observed_runs": ("agent", "run_id")}
_BEFORE_ANY_KEY: Row = ("", "", "", 0)

Grouping = Literal["revision", "day", "run"]
_GROUPS: dict[Grouping, str] = {"revision": "''", "day": "substr(time, 1, 10)", "run": "run_id"}


class UseQuery(NamedTuple):
    """Which uses to count, and what to keep apart besides agents, revisions and channels."""

    by: Grouping = "revision"
    # Empty for all.
    names: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    digest: str | None = None
    run_id: str | None = None
    # Both ends count.
    since: str | None = None
    until: str | None = None


class UseCount(NamedTuple):
    """The uses of one revision by one agent on one channel: in all, on one day, or in one run."""

    # The day in UTC, or the run's id. Empty for the uses that named no run.
    part: str
    agent: str
    scope: str
    name: str
    # 0 for text that the history does not have.
    revision: int
    digest: str
    channel: str
    uses: int
    successes: int
    failures: int
    first_used: str
    last_used: str
    # Whether the run as a whole succeeded, if it was observed.
    observed: int | None


def index_tables(text: str = "TEXT", options: str = " WITHOUT ROWID") -> dict[str, str]:
    """The tables, with a database's own type for text that sorts by bytes."""
    return {
        # A row for each use and each outcome. Those of one revision lie together, in order of time.
        "uses": f"""(name {text}, digest {text}, time {text}, position BIGINT, scope {text}, revision BIGINT,
            agent {text}, channel {text}, run_id {text}, uses INTEGER, successes INTEGER, failures INTEGER,
            PRIMARY KEY (name, digest, time, position)){options}""",
        "observed_runs": f"""(agent {text}, run_id {text}, time {text}, succeeded INTEGER,
            PRIMARY KEY (agent, run_id)){options}""",
        "uses_position": "(one INTEGER PRIMARY KEY, position BIGINT)",
    }


class UseIndex:
    """The index in one database. `read` gives the log's events after a position, up to a limit."""

    def __init__(self, database: Database, read: Callable[[int, int], list[dict[str, Any]]]) -> None:
        self._database = database
        self._read = read

    def count(self, query: UseQuery) -> list[UseCount]:
        """The uses that match, in no order."""
        if self._read(self._database.value("SELECT position FROM uses_position") or 0, 1):
            self.catch_up()
        until = query.until or _END_OF_TIME
        conditions = ["time BETWEEN ? AND ?", "(time <= ? OR (uses = 0 AND run_id != ''))"]
        arguments = [query.since or "", _awaited(until) if query.by == "run" else until, until]
        for column, values in (
            ("name", query.names),
            ("agent", query.agents),
            ("digest", () if query.digest is None else (query.digest,)),
            ("run_id", () if query.run_id is None else (query.run_id,)),
        ):
            if values:
                conditions.append(f"{column} IN ({', '.join('?' * len(values))})")
                arguments += map(_storable, values)
        observed = "SELECT succeeded FROM observed_runs WHERE agent = uses.agent AND run_id = uses.run_id"
        statement = f"""SELECT {_GROUPS[query.by]}, agent, scope, name, revision, digest, channel,
                sum(uses), sum(successes), sum(failures),
                min(time) FILTER (WHERE uses = 1), max(time) FILTER (WHERE uses = 1),
                ({observed if query.by == "run" else "NULL"})
            FROM uses WHERE {" AND ".join(conditions)} GROUP BY 1, 2, 3, 4, 5, 6, 7 HAVING sum(uses) > 0"""
        return list(map(UseCount._make, self._database.rows(statement, arguments)))

    def catch_up(self) -> None:
        """Takes in every new event, a page at a time, so that agents can record their uses meanwhile."""
        while self.step(_PAGE):
            pass

    def step(self, limit: int) -> bool:
        """Takes in up to `limit` events, and says whether more may be waiting."""
        database = self._database
        with database.write(durable=False):
            if not (events := self._read(self._lock(), limit)):
                return False
            self._insert([row for event in events if (row := _row_of(event))])
            database.run_many(
                """INSERT INTO observed_runs VALUES (?,?,?,?) ON CONFLICT (agent, run_id)
                    DO UPDATE SET time = excluded.time, succeeded = excluded.succeeded""",
                [row for event in events if (row := _observed_row_of(event))],
            )
            database.run("UPDATE uses_position SET position = ?", (events[-1]["position"],))
        return len(events) == limit

    def is_sound(self, end: int, kept_from: str) -> bool:
        """Whether it holds just what the log has given it. Call it inside `read`; it writes nothing.

        The log's last position is `end`. What is older than `kept_from` may be half pruned, and is left out.
        """
        database = self._database
        reached = database.value("SELECT position FROM uses_position") or 0
        if not isinstance(reached, int) or reached > end:
            return False
        # The two have their rows in different orders, so sums of hashes are compared, in bounded memory.
        total, runs, after = 0, dict[Row, Row](), 0
        while events := [it for it in self._read(after, _PAGE) if it["position"] <= reached]:
            after = events[-1]["position"]
            total += sum(hash(row) for row in filter(None, map(_row_of, events)) if row[2] >= kept_from)
            runs |= {row[:2]: row for row in filter(None, map(_observed_row_of, events))}
        total += sum(hash(row) for row in runs.values() if row[2] >= kept_from)
        for table, key in _KEYS.items():
            marks, last = ", ".join("?" * len(key)), _BEFORE_ANY_KEY[: len(key)]
            query = f"""SELECT * FROM {table} WHERE time >= ? AND ({", ".join(key)}) > ({marks})
                ORDER BY {", ".join(key)} LIMIT {_PAGE}"""
            while rows := database.rows(query, (kept_from, *last)):
                total, last = total - sum(map(hash, rows)), rows[-1][: len(key)]
        return total == 0

    def prune(self, before: str) -> None:
        """Forgets what is older than a time."""
        with self._database.write():
            self._lock()
            for table in _KEYS:
                self._database.run(f"DELETE FROM {table} WHERE time < ?", (before,))

    def clear(self) -> None:
        """Forgets everything, for a log whose events have changed."""
        with self._database.write():
            self._lock()
            for table in _KEYS:
                self._database.run(f"DELETE FROM {table}")
            self._database.run("UPDATE uses_position SET position = 0")

    def _lock(self) -> int:
        """The position reached. Its row is held until the commit, so steps take turns."""
        statement = """INSERT INTO uses_position AS old VALUES (1, 0)
            ON CONFLICT (one) DO UPDATE SET position = old.position RETURNING position"""
        return int(self._database.value(statement))

    def _insert(self, rows: Sequence[Row]) -> None:
        self._database.run_many("INSERT OR REPLACE INTO uses VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", rows)


def _row_of(event: Mapping[str, Any]) -> Row | None:
    if (kind := event.get("type")) not in ("skill:invoked", "skill:completed"):
        return None
    name, digest, time, scope, agent, channel, run_id = (
        _storable(event.get(field))
        for field in ("skill", "digest", "timestamp", "scope", "agent", "channel", "run_id")
    )
    succeeded = event.get("outcome") == "succeeded"
    counts = (1, 0, 0) if kind == "skill:invoked" else (0, int(succeeded), int(not succeeded))
    revision = number if isinstance(number := event.get("revision"), int) else 0
    return name, digest, time, event["position"], scope, revision, agent, channel, run_id, *counts


def _observed_row_of(event: Mapping[str, Any]) -> Row | None:
    if event.get("type") != "skill:trajectory_observed" or not event.get("run_id"):
        return None
    texts = (_storable(event.get(field)) for field in ("agent", "run_id", "timestamp"))
    return *texts, int(bool(event.get("succeeded", True)))


def _storable(value: object) -> str:
    """PostgreSQL takes no NUL in a text."""
    return value.replace("\0", "\N{REPLACEMENT CHARACTER}") if isinstance(value, str) else ""


def _awaited(until: str) -> str:
    return until if until >= _END_OF_TIME else timestamp(datetime.fromisoformat(until) + _OUTCOMES_AWAITED)
