"""Random days in a project, against a model of the gate's three promises.

- No approved line disappears unless the remover had seen it.
- Nothing unapproved is served or disclosed.
- No byte of a user's is lost.

In the model a skill is a few one-line slots: three in SKILL.md, and two support files. Whoever writes a slot
writes a word that nobody has written before, so a word that turns up anywhere says where it came from.
`Project` holds the model and the invariants, and each subclass adds one kind of step.
"""

import io
import json
import os
import re
import shutil
import tempfile
from base64 import b64decode
from contextlib import ExitStack, chdir, closing, redirect_stdout
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from skilltrail import SkillError, SkillManager, SkillRepository, import_skills, skill_tools
from skilltrail.adapters.cli.main import run
from tests.delivery.with_git import git
from tests.support import files_holding, files_under, skill_text
from tests.team.places import Served

NAMES = ("alpha", "beta")
LINES, FILES = ("first", "second", "third"), ("references/notes.md", "scripts/run.sh")
PRIVATE_FILES = (".env", "scripts/.env.local", ".venv/lib/site.py")
SYNCED = Path(".claude/skills")
PRIVATE = "private-setting"

# Most steps go to one skill, so that they meet.
names = st.sampled_from(["alpha", "alpha", "alpha", "beta"])
lines = st.sampled_from(LINES)
slots = st.sampled_from(LINES + FILES)
authors = st.sampled_from(["tools", "manager", "terminal"])
picks = st.integers(0, 5)


def rendered(name, version):
    body = "".join(f"The {line} line is {version[line]}.\n" for line in LINES)
    return {"SKILL.md": skill_text(name, body), **{it: f"{version[it]}\n" for it in FILES if it in version}}


def write(folder, name, version):
    for path in FILES:
        (folder / name / path).unlink(missing_ok=True)
    for path, text in rendered(name, version).items():
        (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / name / path).write_bytes(text.encode())


def texts_under(folder):
    return {path: content.decode() for path, (content, _) in files_under(folder).items()}


def texts_of(files):
    return {path: file.content.decode() for path, file in files.items()}


def words_in(anything):
    return set(re.findall(r"word-\d+", str(anything)))


def changed(version, slot, word):
    """A version with one slot set, or with one file removed if `word` is None."""
    return {key: it for key, it in {**version, slot: word}.items() if it}


def cli(*arguments):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as out:
        assert run([str(argument) for argument in arguments]) == 0
    out.seek(0)
    return out.read()


@dataclass
class Skill:
    approved: dict
    # The last version of its source that landed.
    imported: dict
    archived: bool = False
    # The version that was last proposed by an import, if it was rejected.
    rejected: dict | None = None
    # After a rejection, its source's versions wait for a person until one lands.
    is_held: bool = False


@dataclass
class Change:
    name: str
    # What its author saw, and what they made of that.
    base: dict
    version: dict
    origin: str = "author"

    def differences(self):
        return {it: self.version.get(it) for it in LINES + FILES if self.version.get(it) != self.base.get(it)}

    def holds(self, older):
        return all(self.version.get(slot) == word for slot, word in older.differences().items())

    def result(self, skill):
        """What would land, or None if the change is stale. It replaces only words that its author saw."""
        merged = skill.approved
        for slot, word in self.differences().items():
            if merged.get(slot) not in (self.base.get(slot), word):
                return None
            merged = changed(merged, slot, word)
        is_news = merged != skill.approved or self.origin == "import"
        return merged if is_news and not skill.archived else None


class Project(RuleBasedStateMachine):
    """Two imported skills, synced into a git repository, which a person changes and reviews."""

    def __init__(self):
        super().__init__()
        self.cleanup = ExitStack()
        self.root = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.home, self.source = self.root / "server", self.root / "source"
        self.cleanup.enter_context(mock.patch.dict(os.environ, SKILLTRAIL_HOME=str(self.home)))
        (self.root / "project").mkdir()
        self.cleanup.enter_context(chdir(self.root / "project"))
        self.numbers = count()
        self.upstream = {name: {slot: self.new_word() for slot in (*LINES, FILES[0])} for name in NAMES}
        self.skills = {name: Skill(version, version) for name, version in self.upstream.items()}
        self.ever_approved = words_in(self.upstream)
        self.pending = {}
        # What is the user's own in the synced folder: private files by path, and tracked skills by name.
        self.private, self.tracked = {}, {}

    def teardown(self):
        self.cleanup.close()

    @initialize(has_own_skills=st.booleans())
    def start(self, has_own_skills):
        git(".", "init")
        self.scope = json.loads(cli("init", "--json"))["scope"] if has_own_skills else "user"
        for name, version in self.upstream.items():
            write(self.source, name, version)
        cli("import", self.source, "--approve")
        cli("sync", "--to", SYNCED)
        self.auditor = self.cleanup.enter_context(SkillRepository(actor="user:auditor"))
        self.agent = self.cleanup.enter_context(SkillManager(actor="agent:worker"))
        self.agent.discover()

    def new_word(self):
        return f"word-{next(self.numbers)}"

    def active(self):
        return {name: skill.approved for name, skill in self.skills.items() if not skill.archived}

    def is_live(self, name):
        return name in self.active() and name not in self.tracked

    def result(self, change):
        return change.result(self.skills[change.name])

    def land(self, change, version=None):
        skill = self.skills[change.name]
        skill.approved = version or self.result(change)
        self.ever_approved |= words_in(skill.approved)
        if change.origin == "import":
            skill.imported, skill.rejected, skill.is_held = change.version, None, False

    def queue(self, change):
        """Pairs the change with the one proposal that is new."""
        new = [it.id for it in self.auditor.pending(change.name) if it.id not in self.pending]
        assert len(new) == 1, "One change must make one proposal."
        self.pending[new[0]] = change

    def drop(self, name, origin, is_replaced):
        for key, other in list(self.pending.items()):
            if (other.name, other.origin) == (name, origin) and is_replaced(other):
                del self.pending[key]

    def picked(self, pick):
        return list(self.pending)[pick % len(self.pending)]

    def close(self, key, verdict):
        with SkillRepository() as person:
            person.preview(key)
            if verdict == "approve" and not self.result(self.pending[key]):
                with pytest.raises(SkillError):
                    person.approve(key)
                return
            getattr(person, verdict)(key)
        change = self.pending.pop(key)
        if verdict == "approve":
            self.land(change)
        elif change.origin == "import":
            self.skills[change.name].rejected, self.skills[change.name].is_held = change.version, True

    def import_upstream(self, name, approve):
        """The id of the proposal that this leaves, if any."""
        skill, version = self.skills[name], self.upstream[name]
        write(self.source, name, version)
        with SkillRepository() as person:
            (outcome,) = import_skills(person, self.source, only=[name], approve=approve).results
        change = Change(name, skill.imported, version, "import")
        self.drop(name, "import", lambda other: other.version != version)
        if skill.archived or version == skill.imported:
            assert outcome.status == "unchanged"
            return None
        if version == skill.rejected:
            assert outcome.status == "rejected"
            return None
        skill.rejected = None
        if approve and self.result(change) and not skill.is_held:
            assert outcome.status == "imported"
            self.drop(name, "import", lambda _: True)
            self.land(change)
            return None
        assert outcome.status == ("pending" if self.result(change) else "conflict")
        self.pending[outcome.id] = change
        return outcome.id

    @rule(name=names, slot=slots, approve=st.booleans())
    def change(self, name, slot, approve):
        if name not in self.active():
            return
        now, word = self.active()[name], self.new_word()
        with SkillRepository() as person:
            person.files(name)
            if slot in LINES:
                person.patch(name, f"is {now[slot]}.", f"is {word}.", approve=approve)
            else:
                person.write_file(name, slot, f"{word}\n", approve=approve)
        (self.land if approve else self.queue)(Change(name, now, changed(now, slot, word)))

    @rule(name=st.sampled_from(["beta", "alpha"]))
    def archive_or_restore(self, name):
        skill = self.skills[name]
        cli("restore" if skill.archived else "archive", name, "--approve")
        skill.archived = not skill.archived

    @precondition(lambda self: self.pending)
    @rule(pick=picks, verdict=st.sampled_from(["approve", "approve", "approve", "reject"]))
    def decide(self, pick, verdict):
        self.close(self.picked(pick), verdict)

    # Invariants run in the order of their names, and this one must look before a reload repairs anything.
    @invariant()
    def all_folders_hold_what_was_approved_or_is_the_users(self):
        versions = self.active() | self.tracked
        expected = {
            f"{name}/{path}": text
            for name in versions
            for path, text in rendered(name, versions[name]).items()
        }
        found = {f"{name}/{path}": it for name in NAMES for path, it in texts_under(SYNCED / name).items()}
        assert found == expected | self.private

    @invariant()
    def every_change_waits_until_it_is_decided_or_replaced(self):
        """With the folders, this is where a user's bytes could be lost."""
        self.agent.reload()
        assert {proposal.id for proposal in self.auditor.pending()} == set(self.pending)
        for key, change in self.pending.items():
            if not self.result(change):
                assert words_in(change.differences()) <= words_in(texts_of(self.auditor.preview(key).after))

    @invariant()
    def no_approved_line_disappears_unseen(self):
        """Neither from a skill, nor from what approving a proposal would make of it."""
        for name, version in self.active().items():
            assert texts_of(self.auditor.files(name)) == rendered(name, version)
        for key, change in self.pending.items():
            preview, result = self.auditor.preview(key), self.result(change)
            assert preview.proposal.stale == (result is None)
            if result:
                now = rendered(change.name, self.skills[change.name].approved)
                untouched = {path: text for path, text in now.items() if path not in preview.before}
                assert untouched | texts_of(preview.after) == rendered(change.name, result)

    @invariant()
    def nothing_unapproved_is_served(self):
        served = {name: self.agent.get_instructions(name) for name in self.agent.skill_names}
        documents = {name: rendered(name, version)["SKILL.md"] for name, version in self.active().items()}
        assert served == {name: text.split("---")[2].strip() for name, text in documents.items()}


class ToolsAuthor:
    def __init__(self, cleanup):
        self.tools = skill_tools(cleanup.enter_context(SkillManager(actor="agent:bot")))

    def read(self, name):
        return self.tools.skill_view(name)

    def save(self, name, path, text):
        if path == "SKILL.md":
            self.tools.skill_manage("edit", name, content=text)
        else:
            self.tools.skill_manage("write_file", name, file_path=path, file_content=text)


class ManagerAuthor:
    def __init__(self, cleanup):
        self.manager = cleanup.enter_context(SkillManager(actor="user:bob"))

    def read(self, name):
        self.manager.reload()
        return self.manager.get_instructions(name)

    def save(self, name, path, text):
        if path == "SKILL.md":
            self.manager.edit_skill(name, text)
        else:
            self.manager.write_skill_file(name, path, text)


class TerminalAuthor:
    def read(self, name):
        return cli("--actor", "user:cy", "show", name, "--raw")

    def save(self, name, path, text):
        command = ("edit", name) if path == "SKILL.md" else ("write-file", name, path)
        cli("--actor", "user:cy", *command, "--content", text)


class OldReads(Project):
    """Authors who send a whole file, made from what they read some steps ago.

    Each waits for the decision on their edit and then reads again, so what they miss is others' work.
    """

    @initialize()
    def meet_the_authors(self):
        self.authors = {
            "tools": ToolsAuthor(self.cleanup),
            "manager": ManagerAuthor(self.cleanup),
            "terminal": TerminalAuthor(),
        }
        self.last_read = {}

    @rule(author=authors, name=names)
    def read(self, author, name):
        if name not in self.active():
            return
        for key, change in list(self.pending.items()):
            if (change.origin, change.name) == (author, name):
                self.close(key, "approve" if self.result(change) else "reject")
        version = self.active()[name]
        assert words_in(self.authors[author].read(name)) == {version[line] for line in LINES}
        self.last_read[author, name] = version

    @rule(author=authors, name=names, slot=slots, meanwhile=st.lists(slots, min_size=1, max_size=3))
    def edit_what_was_read(self, author, name, slot, meanwhile):
        if name not in self.active():
            return
        if (author, name) not in self.last_read:
            self.read(author, name)
        for other in meanwhile:
            self.change(name, other, approve=True)
        seen = self.last_read.pop((author, name))
        version, path = changed(seen, slot, self.new_word()), "SKILL.md" if slot in LINES else slot
        self.authors[author].save(name, path, rendered(name, version)[path])
        self.queue(Change(name, seen, version, author))


class DiskEdits(Project):
    """Saves in the synced folder: of SKILL.md, of support files, and of a machine's private files."""

    @rule(
        name=names,
        saves=st.lists(slots, min_size=1, max_size=3),
        removed=st.none() | st.sampled_from(FILES),
        editor_stays_open=st.booleans(),
        command=st.sampled_from(["sync", "status", "pending"]),
    )
    def edit_on_disk(self, name, saves, removed, editor_stays_open, command):
        """An editor that stays open saves its earlier changes again, over the approved files."""
        if not self.is_live(name):
            return
        approved = self.active()[name]
        version = changed(approved, removed, None)
        for slot in saves:
            change = Change(name, approved, changed(version, slot, self.new_word()), "disk")
            write(SYNCED, name, change.version)
            cli(command)
            self.drop(name, "disk", change.holds)
            self.queue(change)
            version = change.version if editor_stays_open else approved

    @rule(name=names, slot=slots, approved_slot=slots)
    def edit_on_disk_just_before_an_approval(self, name, slot, approved_slot):
        if not self.is_live(name):
            return
        approved = self.active()[name]
        change = Change(name, approved, changed(approved, slot, self.new_word()), "disk")
        write(SYNCED, name, change.version)
        self.change(name, approved_slot, approve=True)
        self.drop(name, "disk", change.holds)
        self.queue(change)

    @rule(name=names, path=st.sampled_from(PRIVATE_FILES))
    def keep_a_private_file(self, name, path):
        if name not in self.active():
            return
        text = self.private[f"{name}/{path}"] = f"{PRIVATE} {self.new_word()}\n"
        (SYNCED / name / path).parent.mkdir(parents=True, exist_ok=True)
        (SYNCED / name / path).write_bytes(text.encode())
        cli("sync")

    @precondition(lambda self: self.private)
    @invariant()
    def no_private_file_is_stored(self):
        assert files_holding(self.home, PRIVATE) == []


class Imports(Project):
    """A source that moves on, and sometimes takes a change back."""

    @rule(
        name=names,
        releases=st.lists(
            st.tuples(slots, st.sampled_from(["write", "write", "undo", "remove"])), max_size=3
        ),
        approve=st.booleans(),
    )
    def import_releases(self, name, releases, approve):
        for slot, how in releases:
            word = self.skills[name].imported.get(slot) if how == "undo" else self.new_word()
            is_removed = how == "remove" and slot in FILES
            self.upstream[name] = changed(self.upstream[name], slot, None if is_removed else word)
            self.import_upstream(name, approve=False)
        self.import_upstream(name, approve)

    @rule(name=names, slot=slots)
    def import_a_namesake(self, name, slot):
        """However alike the two are, a skill from another source waits for a person."""
        word = self.new_word()
        write(self.root / word, name, changed(self.skills[name].approved, slot, word))
        with SkillRepository() as person:
            (outcome,) = import_skills(person, self.root / word, approve=True).results
            assert outcome.status == "pending"
            person.reject(outcome.id)
        self.skills[name].rejected = None


class TrackedFolders(Project):
    """A synced skill that is committed is the user's from then on, until it is taken out of git."""

    def commit(self, name, version):
        write(SYNCED, name, version)
        git(".", "add", "--force", *(SYNCED / name / path for path in rendered(name, version)))
        git(".", "commit", "--all", "--allow-empty", "--message=Save")
        self.tracked[name] = version

    @rule(name=names, slot=st.none() | slots, command=st.sampled_from(["sync", "status", "pending"]))
    def commit_a_skill(self, name, slot, command):
        if version := self.tracked.get(name) or self.active().get(name):
            self.commit(name, changed(version, slot, self.new_word()) if slot else version)
            cli(command)

    @precondition(lambda self: self.tracked)
    @rule(pick=picks)
    def remove_a_skill_from_git(self, pick):
        name = list(self.tracked)[pick % len(self.tracked)]
        git(".", "rm", "-r", SYNCED / name)
        del self.tracked[name]
        cli("sync")

    @rule()
    def look_at_what_git_would_add(self):
        offered = git(".", "ls-files", "--others", "--exclude-standard").split()
        generated = set(offered) - {f"{SYNCED.as_posix()}/{path}" for path in self.private}
        assert generated <= {".skilltrail/project-id", ".skilltrail/.gitignore"}


class Moves(Project):
    """The project's folder is renamed while agents run in it."""

    @rule(name=names, slot=slots | st.none())
    def move_the_project(self, name, slot):
        old = Path.cwd()
        os.chdir(self.root)
        os.chdir(shutil.move(old, self.root / f"project-{next(self.numbers)}"))
        if slot:
            self.change(name, slot, approve=True)
        assert not old.exists()


class ReadersView(Project):
    """A real server on the same store, and a reader's token that asks it for all that it will give."""

    @initialize()
    def start_the_server(self):
        server = self.cleanup.enter_context(closing(Served(self.root / "reader", "local")))
        self.headers = {"Authorization": f"Bearer {server.token('user:rita', 'reader')}"}
        self.connection = self.cleanup.enter_context(closing(HTTPConnection("127.0.0.1", server.port)))
        self.position, self.disclosed = 0, set()

    def get(self, path):
        self.connection.request("GET", path, headers=self.headers)
        return json.load(self.connection.getresponse())

    def approve_without(self, key, line):
        """A reviewer writes over one line of a proposal, and approves the rest."""
        change = self.pending[key]
        if result := self.result(change):
            edited = changed(result, line, self.new_word())
            with SkillRepository() as person:
                person.preview(key)
                amended = person.amend(key, {"SKILL.md": rendered(change.name, edited)["SKILL.md"].encode()})
                person.approve(key, expect=amended.digest)
            self.land(self.pending.pop(key), edited)

    @precondition(lambda self: self.pending)
    @rule(pick=picks, line=lines)
    def cut_a_line_from_a_proposal(self, pick, line):
        self.approve_without(self.picked(pick), line)

    @rule(name=names, line=lines)
    def cut_a_line_from_an_import(self, name, line):
        self.upstream[name] = changed(self.upstream[name], line, self.new_word())
        if key := self.import_upstream(name, approve=False):
            self.approve_without(key, line)

    @invariant()
    def nothing_unapproved_is_disclosed(self):
        page = self.get(f"/v1/history?after={self.position}")
        self.position += len(page["records"])
        self.disclosed |= words_in([page, *map(b64decode, page["blobs"].values())])
        assert self.disclosed == self.ever_approved
        for name in NAMES:
            answer = self.get(f"/v1/skills/{name}?scope={self.scope}")
            assert words_in(answer) == words_in(self.active().get(name))
        for path in ("log", "proposals", *(f"proposals/{key}" for key in list(self.pending)[-1:])):
            assert words_in(self.get(f"/v1/{path}")) <= self.ever_approved


class BusyProject(OldReads, DiskEdits, Imports, TrackedFolders, Moves, ReadersView):
    """All of it at once."""


@pytest.mark.parametrize("machine", [*BusyProject.__bases__, BusyProject])
def test_the_gate_keeps_its_promises(machine):
    """Each kind of step also runs alone, where a short run meets its faults sooner."""
    examples = settings().max_examples // 5
    run_state_machine_as_test(machine, settings=settings(max_examples=examples, stateful_step_count=15))
