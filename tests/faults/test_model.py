"""Random commands from several actors, against a model that is simple enough to be plainly right.

In the model a skill is a few one-line slots: two in SKILL.md, and two support files. Two changes overlap
exactly when they set one slot to different values.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from skilltrail import SkillError, SkillManager, SkillRepository
from skilltrail.adapters.storage.local import LocalStore
from skilltrail.projections.folders.atomic import WORK_FOLDER
from skilltrail.projections.views import TABLES, Views
from tests.support import files_under, skill_text

LINES, FILES = ("first", "second"), ("scripts/a", "assets/b")
names = st.sampled_from(["alpha", "beta"])
actors = st.sampled_from(["user:ada", "user:bob", "agent:bot"])
values = st.sampled_from(["red", "green", "blue"])
picks = st.integers(0, 5)


def rendered(name, slots):
    body = "".join(f"The {line} line is {slots[line]}.\n" for line in LINES)
    files = {path: value.encode() for path, value in slots.items() if path in FILES}
    return {"SKILL.md": skill_text(name, body).encode(), **files}


@dataclass
class Skill:
    status: str = "absent"
    slots: dict = field(default_factory=dict)
    # What each step back leads to, the nearest last.
    undo: tuple = ()


@dataclass
class Change:
    name: str
    action: str
    base: dict | None
    slots: dict
    undo: tuple = field(default=(), compare=False)
    on_disk: bool = field(default=False, compare=False)

    def result(self, skill):
        """The slots that would land, or None if the change is stale."""
        if self.base is None:
            return None if skill.status == "active" else self.slots
        allowed = {"restore": ["archived"], "delete": ["active", "archived"]}.get(self.action, ["active"])
        if skill.status not in allowed:
            return None
        if skill.slots == self.base:
            return self.slots
        if self.action in ("archive", "delete", "restore", "rollback"):
            return None
        merged = dict(skill.slots)
        for slot in (*LINES, *FILES):
            was, now, wanted = self.base.get(slot), skill.slots.get(slot), self.slots.get(slot)
            if wanted != was and now not in (was, wanted):
                return None
            merged[slot] = now if wanted == was else wanted
        merged = {slot: value for slot, value in merged.items() if value}
        return merged if merged != skill.slots else None

    def holds(self, older):
        """Whether this has all that an older change has, so that dropping that one loses nothing."""
        changed = [slot for slot in (*LINES, *FILES) if older.slots.get(slot) != older.base.get(slot)]
        return self.name == older.name and all(self.slots.get(it) == older.slots.get(it) for it in changed)


class Library(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp())
        self.skills = {"alpha": Skill(), "beta": Skill()}
        self.pending = {}
        self.repositories = {}
        self.reader = SkillManager(home=self.home, actor="agent:reader")

    def teardown(self):
        self.restart()
        self.reader.close()
        shutil.rmtree(self.home)

    def of(self, actor):
        if actor not in self.repositories:
            self.repositories[actor] = SkillRepository(home=self.home, actor=actor)
        return self.repositories[actor]

    def submit(self, actor, direct, change, method, *arguments, **options):
        """`change` is None where the model says that the command must be refused."""

        def call():
            if self.skills[arguments[0]].status == "active":
                self.of(actor).files(arguments[0])  # Changes made from an old read are the other model's.
            return getattr(self.of(actor), method)(*arguments, propose=not direct, **options)

        if change is None or (direct and actor == "agent:bot"):
            with pytest.raises(SkillError):
                call()
            return
        outcome = call()
        if change.slots == change.base and change.action not in ("archive", "delete", "restore"):
            assert outcome.status == "unchanged"
        elif direct and not self.would_erase_unseen_work(change):
            assert outcome.status == "applied"
            self.land(change)
        else:
            self.queue(outcome.id, change)

    def would_erase_unseen_work(self, change, proposal_id=None):
        """Deleting for good waits for edits on disk, and for proposals that came after it."""
        keys = [key for key, other in self.pending.items() if other.name == change.name]
        is_last = proposal_id is None or keys[-1] == proposal_id
        return change.action == "delete" and (not is_last or any(self.pending[key].on_disk for key in keys))

    def queue(self, proposal_id, change):
        twins = [known for known, other in self.pending.items() if other == change]
        assert twins == [proposal_id] if twins else proposal_id not in self.pending
        self.pending.setdefault(proposal_id, change)

    def land(self, change):
        skill = self.skills[change.name]
        slots = change.result(skill)
        if change.action in ("create", "rollback"):
            skill.undo = change.undo
        elif change.action not in ("archive", "delete", "restore"):
            skill.undo += (skill.slots,)
        skill.slots = slots
        skill.status = {"archive": "archived", "delete": "deleted"}.get(change.action, "active")
        if change.action == "delete":
            self.pending = {key: other for key, other in self.pending.items() if other.name != change.name}

    def setting(self, name, action, slot, value):
        skill = self.skills[name]
        if skill.status != "active" or not (value or slot in skill.slots):
            return None
        slots = {key: it for key, it in {**skill.slots, slot: value}.items() if it}
        return Change(name, action, skill.slots, slots)

    @initialize(both=st.booleans(), waiting=st.sampled_from([None, None, "archive", "delete"]))
    def start_with_a_skill(self, both, waiting):
        for name in ["alpha", "beta"][: 1 + both]:
            self.create("user:ada", True, name, "red")
        if waiting:
            self.change_status("agent:bot", False, "alpha", waiting)

    @rule(actor=actors, direct=st.booleans(), name=names, value=values)
    def create(self, actor, direct, name, value):
        slots = dict.fromkeys(LINES, value)
        change = None if self.skills[name].status == "active" else Change(name, "create", None, slots)
        self.submit(actor, direct, change, "create", name, rendered(name, slots)["SKILL.md"].decode())

    @rule(actor=actors, direct=st.booleans(), name=names, line=st.sampled_from(LINES), value=values)
    def patch(self, actor, direct, name, line, value):
        old = self.skills[name].slots.get(line)
        if old != value:
            change = self.setting(name, "patch", line, value)
            self.submit(
                actor, direct, change, "patch", name, f"{line} line is {old}", f"{line} line is {value}"
            )

    @rule(actor=actors, direct=st.booleans(), name=names, path=st.sampled_from(FILES), value=values)
    def write_file(self, actor, direct, name, path, value):
        self.submit(
            actor, direct, self.setting(name, "write_file", path, value), "write_file", name, path, value
        )

    @rule(actor=actors, direct=st.booleans(), name=names, path=st.sampled_from(FILES))
    def remove_file(self, actor, direct, name, path):
        self.submit(actor, direct, self.setting(name, "remove_file", path, None), "remove_file", name, path)

    @rule(
        actor=actors,
        direct=st.booleans(),
        name=names,
        action=st.sampled_from(["archive", "restore", "delete"]),
    )
    def change_status(self, actor, direct, name, action):
        skill = self.skills[name]
        change = Change(name, action, skill.slots, skill.slots)
        options = {"hard": True} if action == "delete" else {}
        self.submit(actor, direct, change.result(skill) and change, action, name, **options)

    @rule(actor=actors, direct=st.booleans(), name=names)
    def rollback(self, actor, direct, name):
        skill = self.skills[name]
        possible = skill.status == "active" and skill.undo
        change = Change(name, "rollback", skill.slots, skill.undo[-1], skill.undo[:-1]) if possible else None
        self.submit(actor, direct, change, "rollback", name)

    @precondition(lambda self: self.pending)
    @rule(actor=actors, pick=picks, verdict=st.sampled_from(["approve", "approve", "reject"]))
    def decide(self, actor, pick, verdict):
        proposal_id = list(self.pending)[pick % len(self.pending)]
        change = self.pending[proposal_id]
        stale = change.result(self.skills[change.name]) is None or self.would_erase_unseen_work(
            change, proposal_id
        )
        if actor == "agent:bot" or (verdict == "approve" and stale):
            with pytest.raises(SkillError):
                getattr(self.of(actor), verdict)(proposal_id)
            return
        getattr(self.of(actor), verdict)(proposal_id)
        del self.pending[proposal_id]
        if verdict == "approve":
            self.land(change)

    @rule(name=names, line=st.sampled_from(LINES), value=values)
    def edit_on_disk(self, name, line, value):
        change = self.setting(name, "edit", line, value)
        if change is None or change.slots == change.base:
            return
        change.on_disk = True
        (self.home / "skills" / name / "SKILL.md").write_bytes(rendered(name, change.slots)["SKILL.md"])
        self.of("user:ada").check_folders()
        self.pending = {
            key: other
            for key, other in self.pending.items()
            if other == change or not (other.on_disk and change.holds(other))
        }
        others = [key for key, other in self.pending.items() if other != change]
        (saved,) = [it for it in self.of("user:ada").pending(name) if it.id not in others]
        assert saved.actor == "disk"
        self.queue(saved.id, change)

    @rule()
    def restart(self):
        while self.repositories:
            self.repositories.popitem()[1].close()

    @rule()
    def lose_the_folders_and_rebuild(self):
        for folder in ("skills", WORK_FOLDER):
            shutil.rmtree(self.home / folder, ignore_errors=True)
        self.of("user:bob").rebuild()

    def approved_files(self):
        return {
            name: rendered(name, skill.slots)
            for name, skill in self.skills.items()
            if skill.status == "active"
        }

    # Invariants run in the order of their names, and this one must look before a reload mends anything.
    @invariant()
    def all_folders_hold_what_was_approved(self):
        expected = {
            f"{name}/{path}": (content, False)
            for name, files in self.approved_files().items()
            for path, content in files.items()
        }
        assert files_under(self.home / "skills") == expected

    @invariant()
    def nothing_unapproved_is_served(self):
        self.reader.reload()
        served = {name: self.reader.get_instructions(name) for name in self.reader.skill_names}
        bodies = {
            name: files["SKILL.md"].decode().split("---")[2] for name, files in self.approved_files().items()
        }
        assert served == {name: body.strip() for name, body in bodies.items()}

    @invariant()
    def the_queue_and_the_archive_are_the_models(self):
        stale = {key: change.result(self.skills[change.name]) is None for key, change in self.pending.items()}
        assert {proposal.id: proposal.stale for proposal in self.of("user:ada").pending()} == stale
        archived = [name for name, skill in self.skills.items() if skill.status == "archived"]
        assert self.reader.list_archived_skills() == archived

    @invariant()
    def the_views_equal_a_fresh_replay(self):
        store, fresh = self.of("user:ada")._library.store, LocalStore(None, 0).database
        Views(fresh, store.event_store.blob).rebuild(store.event_store.records())
        with closing(sqlite3.connect(self.home / "history.db")) as stored:
            # These are filled only when they are needed.
            for table in TABLES.keys() - {"snapshots", "holders", "holders_position"}:
                query = f"SELECT * FROM {table}"
                assert set(stored.execute(query)) == set(fresh.rows(query))


TestLibrary = Library.TestCase
TestLibrary.settings = settings(max_examples=settings().max_examples // 2)
