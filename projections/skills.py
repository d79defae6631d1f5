"""The view of skills: each one that is active, archived or deleted, as its last change left it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from skilltrail.domain.channels import Pointer, Pointers, pointers_after
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ErasedError, InvalidInputError
from skilltrail.domain.event_types import EVENT_TYPES, TAKING_EFFECT, Status, lands
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.document import read_document
from skilltrail.domain.traits import CODEX_SETTINGS, encode_traits
from skilltrail.domain.tree import document_path
from skilltrail.lazy import orjson
from skilltrail.projections.database import Database, Row

if TYPE_CHECKING:
    from skilltrail.domain.records import Record

# What an agent needs of an active skill: name, description, traits, document, tree, revision and position.
Summary = tuple[str, str, str, str, str, int, int]
_PROMOTED = ("revision", "tree", "document", "description", "traits")
_UNDESCRIBED = {"document": "", "description": "", "traits": ""}


class SkillView(NamedTuple):
    """A skill as it stands."""

    scope: str
    name: str
    status: Status = "absent"
    revision: int = 0
    tree: str = ""
    # The digest of SKILL.md and what was read from it. Empty unless the skill is active.
    document: str = ""
    description: str = ""
    traits: str = ""
    # Of its last change in the history.
    position: int = 0
    # For an imported skill: the digests of its source's address and of that source's own tree.
    source: str | None = None
    upstream: str | None = None
    previous: int | None = None
    # It is active, and served to nobody.
    suspended: bool = False
    # `pointers` as it is stored.
    channels: str = ""

    @property
    def pointers(self) -> Pointers:
        """By channel, the revision that it serves."""
        if not self.channels:
            return {}
        stored = orjson.loads(self.channels)
        return {
            name: Pointer(number, tree, tuple(earlier)) for name, (number, tree, earlier) in stored.items()
        }

    def after(self, record: Record) -> SkillView:
        """The skill after a change has taken effect. A new revision leaves it undescribed."""
        event = record.event
        pointers = pointers_after(self.pointers, self.status == "active", event.type, event.fields())
        landed = (
            {**_UNDESCRIBED, **event.effect(), "status": EVENT_TYPES[event.type].status}
            if lands(event)
            else {}
        )
        return self._replace(**landed, channels=encode_pointers(pointers), position=record.position)

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name)

    @property
    def summary(self) -> Summary:
        return (
            self.name,
            self.description,
            self.traits,
            self.document,
            self.tree,
            self.revision,
            self.position,
        )


# By scope and name, the skills that some records have changed, in the order of their last changes.
Changed = dict[tuple[str, str], SkillView]


def encode_pointers(pointers: Pointers) -> str:
    """A skill's pointers as the view stores them."""
    return orjson.dumps(pointers, default=list).decode() if pointers else ""


class SkillsView:
    """The skills of every scope."""

    TABLES = {
        "skills": """(scope TEXT, name TEXT, status TEXT, revision INTEGER, tree TEXT, document TEXT,
            description TEXT, traits TEXT, position INTEGER, source TEXT, upstream TEXT, previous INTEGER,
            suspended INTEGER, channels TEXT, PRIMARY KEY (name, scope))""",
        # The revision that each pointer of an active skill leads to, described, so that a reader on a
        # channel starts with one query too.
        "promoted": """(scope TEXT, name TEXT, channel TEXT, revision INTEGER, tree TEXT, document TEXT,
            description TEXT, traits TEXT, PRIMARY KEY (scope, name, channel)) WITHOUT ROWID""",
    }
    INDEXES = {
        "skills_by_position": "skills (position)",
        "skills_suspended": "skills (name) WHERE suspended",
    }

    def __init__(self, database: Database, fetch: Callable[[str], bytes | None]) -> None:
        self._database = database
        self._fetch = fetch

    def fold(self, changed: Changed, records: Iterable[Record]) -> None:
        """Takes records into `changed`, and writes nothing. `save` does, once, however many there were."""
        for record in records:
            if record.event.type in TAKING_EFFECT:
                key = record.scope, record.name
                skill = changed.pop(key, None) or self.get(record.key) or SkillView(*key)
                changed[key] = skill.after(record)

    def save(self, changed: Changed) -> None:
        """Writes the skills, each with what its SKILL.md says."""
        if not changed:
            return
        skills = [self.described(it) if it.status == "active" else it for it in changed.values()]
        self._database.run_many("REPLACE INTO skills VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)", skills)
        self._database.run_many("DELETE FROM promoted WHERE scope = ? AND name = ?", changed)
        if promoted := [
            (*skill.key, channel, *attrgetter(*_PROMOTED)(self.at_pointer(skill, pointer)))
            for skill in skills
            if skill.status == "active"
            for channel, pointer in skill.pointers.items()
        ]:
            self._database.run_many("INSERT INTO promoted VALUES (?,?,?,?,?,?,?,?)", promoted)

    def described(self, skill: SkillView) -> SkillView:
        """The skill with its document, description and traits, unless its content is erased."""
        contents = Contents(self._fetch)
        try:
            tree = contents.tree(skill.tree)
            digest = tree[document_path(tree)].digest
            document = read_document(contents.read(digest), skill.name)
            settings = contents.read(tree[CODEX_SETTINGS].digest) if CODEX_SETTINGS in tree else None
        except (ErasedError, InvalidInputError):
            return skill
        traits = encode_traits(document.fields, settings)
        return skill._replace(document=digest, description=document.description, traits=traits)

    def at_pointer(self, skill: SkillView, pointer: Pointer) -> SkillView:
        """A described skill at the revision that a pointer leads to.

        It has no position, so that a change which a channel does not serve moves nothing for its readers.
        """
        then = skill._replace(revision=pointer.revision, tree=pointer.tree, position=0)
        if then.tree == skill.tree:
            return then
        return self.described(then._replace(document="", description="", traits=""))

    def in_channel(self, skill: SkillView, channel: str) -> SkillView | None:
        """The same for a channel's pointer, as it is stored. None if the skill is absent from the channel."""
        query = f"SELECT {','.join(_PROMOTED)} FROM promoted WHERE scope = ? AND name = ? AND channel = ?"
        rows = self._database.rows(query, (*skill.key, channel))
        return skill._replace(**dict(zip(_PROMOTED, rows[0], strict=True)), position=0) if rows else None

    def get(self, key: SkillKey) -> SkillView | None:
        """None for a skill that no change has landed in."""
        return next(iter(self._where("scope = ? AND name = ?", *key)), None)

    def named(self, name: str) -> list[SkillView]:
        """Those of this name in every scope, the one changed last first."""
        # SQLite takes longer to set up a sort than to find the one row that there mostly is.
        return sorted(self._where("name = ?", name), key=attrgetter("position"), reverse=True)

    def shared_names(self) -> set[str]:
        """The names that skills have, or had, in more than one scope."""
        return {
            name
            for (name,) in self._database.rows("SELECT name FROM skills GROUP BY name HAVING count(*) > 1")
        }

    def active(self, scope: str) -> list[SkillView]:
        """Those of one scope that are in use."""
        return self._where("scope = ? AND status = 'active'", scope)

    def summaries(self, scope: str, channel: str | None = None) -> list[Summary]:
        """Like `active`, or those in a channel, as bare tuples: an agent starts by reading thousands."""
        columns = f"name, description, traits, document, tree, revision, {0 if channel else 'position'}"
        return self._active_rows(columns, scope, channel)

    def trees(self, scope: str, channel: str | None = None) -> list[tuple[str, str]]:
        """The name and the tree of each of those."""
        return self._active_rows("name, tree", scope, channel)

    def for_people_only(self, scope: str, channel: str | None = None) -> list[str]:
        """The names of those that no model may start. Only their traits start with a letter."""
        return [name for (name,) in self._active_rows("name", scope, channel, "AND traits > char(32)")]

    def suspended(self) -> list[SkillView]:
        """Of every scope, by name."""
        return self._where("suspended ORDER BY name")

    def channels(self) -> list[str]:
        """Those that an active skill is promoted to."""
        return [it for (it,) in self._database.rows("SELECT DISTINCT channel FROM promoted ORDER BY channel")]

    def has_channel(self, channel: str) -> bool:
        """Whether it is one of those."""
        return bool(self._database.value("SELECT 1 FROM promoted WHERE channel = ? LIMIT 1", (channel,)))

    def archived(self) -> list[SkillView]:
        """Of every scope, by name."""
        return self._where("status = 'archived' ORDER BY name, position")

    def changed_since(self, position: int) -> list[SkillView]:
        """In the order of their last changes."""
        return self._where("position > ? ORDER BY position", position)

    def all(self) -> list[SkillView]:
        """Of every scope and status."""
        return self.changed_since(0)

    def page(self, status: Status, containing: str, limit: int, offset: int = 0) -> list[SkillView]:
        """Those of one status whose names contain a text, by name. One that is named exactly so is first."""
        order = "ORDER BY name != ?2, name, scope"
        chosen = f"SELECT rowid FROM skills WHERE status = ?1 AND instr(name, ?2) {order} LIMIT ?3 OFFSET ?4"
        return self._where(f"rowid IN ({chosen}) {order}", status, containing, limit, offset)

    def count(self, status: Status, containing: str = "") -> int:
        """How many there are for `page`."""
        query = "SELECT count(*) FROM skills WHERE status = ? AND instr(name, ?)"
        return int(self._database.value(query, (status, containing)))

    def count_active(self, scopes: Sequence[str]) -> int:
        """How many names are in use in these scopes."""
        marks = ",".join("?" * len(scopes))
        query = f"SELECT count(DISTINCT name) FROM skills WHERE status = 'active' AND scope IN ({marks})"
        return int(self._database.value(query, scopes))

    def scopes(self) -> list[str]:
        """Those that have ever had a skill."""
        return [scope for (scope,) in self._database.rows("SELECT DISTINCT scope FROM skills ORDER BY scope")]

    def _active_rows(self, columns: str, scope: str, channel: str | None, rest: str = "") -> list[Row]:
        source = "promoted WHERE channel" if channel else "skills WHERE status"
        query = f"SELECT {columns} FROM {source} = ? AND scope = ? {rest}"
        return self._database.rows(query, (channel or "active", scope))

    def _where(self, condition: str, *arguments: object) -> list[SkillView]:
        rows = self._database.rows(f"SELECT * FROM skills WHERE {condition}", arguments)
        return list(map(SkillView._make, rows))
