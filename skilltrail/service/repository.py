"""The changing half of the service: every change and decision, as a typed call."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, TypedDict, TypeVar

from skilltrail.deferred import commands
from skilltrail.domain.errors import (
    AlreadyDecidedError,
    ConflictError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
    SkillError,
)
from skilltrail.domain.landing import REMOVALS
from skilltrail.domain.names import check_name
from skilltrail.domain.results import Mode, Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import Files, digest_of, digest_of_files
from skilltrail.projections.folders.survey import survey
from skilltrail.projections.queue import find_proposal
from skilltrail.service.disclosure import may_see_tree
from skilltrail.service.discovery import PathLike, absolute
from skilltrail.service.last_seen import LastSeen
from skilltrail.service.library import Library
from skilltrail.service.previews import Preview
from skilltrail.service.writing.locating import link_in_the_way, locate, outranking

if TYPE_CHECKING:
    from typing import Unpack

    from skilltrail.domain.commands import AnyCommand
    from skilltrail.projections.views import PendingView

T = TypeVar("T")


Prefer = Literal["active", "archived"]


class Options(TypedDict, total=False):
    """What every change accepts."""

    reason: str | None
    # True proposes, False writes directly, and None follows the `write_approval` setting.
    propose: bool | None
    # Proposes and approves in one commit.
    approve: bool
    # A person's word that a credential in the content is meant to be there.
    allow_secrets: bool


class _Envelope(TypedDict):
    scope: str
    name: str
    mode: Mode
    reason: str | None
    allow_secrets: bool


class SkillService(Library):
    seen: LastSeen

    def preview(self, proposal: str) -> Preview:
        """Counts as showing it: a later decision holds only for this version."""
        shown = self.peek(proposal)
        self.seen.note_proposal(self.actor, shown.proposal)
        return shown

    def peek(self, proposal: str) -> Preview:
        shown = super().preview(proposal)
        view = self.views.proposal(shown.proposal.id)
        if shown.proposal.stale and view and not may_see_tree(self.actor, self._trail, view.key, view.base):
            return shown._replace(before={})
        return shown

    def files(self, name: str, revision: int | None = None) -> Files:
        files = super().files(name, revision)
        if revision is None:
            skill = self.find(name)
            for path, file in files.items() if skill.key.is_source else ():
                self.seen.note_files(self.actor, skill.key, [path], digest_of(file.content))
            if not skill.key.is_source:
                self.seen.note_files(self.actor, skill.key, files, digest_of_files(files))
        return files

    def run(self, command: AnyCommand) -> Outcome:
        outcome = super().run(self.seen.bind(self.actor, command))
        if isinstance(command, commands.ChangeCommand):
            self.seen.note_change(outcome)
        return outcome

    def create(
        self,
        name: str,
        content: str,
        *,
        description: str | None = None,
        category: str | None = None,
        agent_created: bool = True,
        skill_dir: PathLike | None = None,
        **options: Unpack[Options],
    ) -> Outcome:
        """`skill_dir` is the user's or a project's write path, to put the skill there."""
        check_name(name)
        key = SkillKey(self.layout().write_scope if skill_dir is None else self._scope_at(skill_dir), name)
        command = commands.Create(
            **self.envelope(key, options),
            content=content,
            description=description,
            category=category,
            agent_created=agent_created,
        )
        if holder := self.occupant(key) or outranking(self, key) or self.discovery.holder_of(name):
            raise ConflictError(
                f"Skill '{name}' already exists at {holder}; edit it, or choose another name."
            )
        return self.run(command)

    def edit(
        self,
        name: str,
        content: str | None = None,
        *,
        description: str | None = None,
        base: int | None = None,
        **options: Unpack[Options],
    ) -> Outcome:
        """`base` is the revision that `content` was made from: by default, the one last read."""
        return self.run(
            commands.Edit(**self._for(name, options), content=content, description=description, base=base)
        )

    def patch(
        self,
        name: str,
        old_string: str,
        new_string: str,
        *,
        file_path: str | None = None,
        replace_all: bool = False,
        **options: Unpack[Options],
    ) -> Outcome:
        command = commands.Patch(
            **self._for(name, options),
            old_string=old_string,
            new_string=new_string,
            file_path=file_path,
            replace_all=replace_all,
        )
        return self.run(command)

    def write_file(
        self,
        name: str,
        file_path: str,
        content: str | bytes,
        *,
        executable: bool | None = None,
        base: int | None = None,
        **options: Unpack[Options],
    ) -> Outcome:
        command = commands.WriteFile(
            **self._for(name, options),
            file_path=file_path,
            content=commands.Binary(base64=content) if isinstance(content, bytes) else content,
            executable=executable,
            base=base,
        )
        if link := link_in_the_way(self, command.key, [command.file_path.removeprefix("./")]):
            raise ConflictError(link)
        return self.run(command)

    def remove_file(self, name: str, file_path: str, **options: Unpack[Options]) -> Outcome:
        return self.run(commands.RemoveFile(**self._for(name, options), file_path=file_path))

    def archive(self, name: str, **options: Unpack[Options]) -> Outcome:
        return self.run(commands.Archive(**self._for(name, options)))

    def delete(self, name: str, *, hard: bool = False, **options: Unpack[Options]) -> Outcome:
        """Archives. `hard` removes the skill for good, and erases the content that nothing else uses."""
        return self.run(commands.Delete(**self._for(name, options), hard=hard))

    def rollback(self, name: str, *, to: int | None = None, **options: Unpack[Options]) -> Outcome:
        """One step back, again and again, or to revision `to`. Either way it is a new revision."""
        return self.run(commands.Rollback(**self._for(name, options), to=to))

    def restore(self, name: str, *, skill_dir: PathLike | None = None, **options: Unpack[Options]) -> Outcome:
        """`skill_dir` is the user's or a project's write path, to bring the skill back there instead."""
        command = commands.Restore(**self._for(name, options, prefer="archived"))
        key = command.key
        if skill_dir is not None:
            key = key._replace(scope=self._scope_at(skill_dir))
        if holder := self.occupant(key):
            raise ConflictError(f"{holder} is in the way of restoring '{key.name}'; move it away first.")
        if key == command.key:
            return self.run(command)
        archived, there = self.views.skill(command.key), self.views.skill(key)
        if not archived or archived.status != "archived" or (there and there.status == "active"):
            raise ConflictError(f"'{key.name}' is active already; there is nothing to restore.")
        files = self.contents().files(archived.tree)
        return self.run(commands.Import(**self.envelope(key, options), files=files, source=str(command.key)))

    def approve(
        self, proposal: str, *, reason: str | None = None, expect: str | None = None, shown: str | None = None
    ) -> Outcome:
        """`expect` is the digest that was reviewed: the approval fails if anything else would land."""
        self.actor.must_be_person("approve")
        command = commands.Approve(id=proposal, reason=reason, expect=expect, shown=shown)
        view = self._surely(lambda: find_proposal(self.views, self._trail, proposal))
        command = self.seen.bind(self.actor, command)
        return self.run(command.model_copy(update={"id": view.id, "obstacle": self._obstacle_to(view)}))

    def reject(
        self, proposal: str, *, reason: str | None = None, expect: str | None = None, shown: str | None = None
    ) -> Outcome:
        self.actor.must_be_person("reject")
        self.store.refresh()
        return self.run(commands.Reject(id=proposal, reason=reason, expect=expect, shown=shown))

    def amend(
        self,
        proposal: str,
        files: Mapping[str, bytes],
        *,
        reason: str | None = None,
        expect: str | None = None,
        shown: str | None = None,
        allow_secrets: bool = False,
    ) -> Outcome:
        """Replaces some of a proposal's files with a reviewer's own. Approve the outcome's digest next."""
        self.actor.must_be_person("edit a proposal")
        command = commands.Amend(
            id=proposal,
            files=dict(files),
            reason=reason,
            expect=expect,
            shown=shown,
            allow_secrets=allow_secrets,
        )
        outcome = self.run(command)
        with suppress(AlreadyDecidedError):
            if (now := self.peek(str(outcome.id)).proposal).digest == outcome.digest:
                self.seen.note_proposal(self.actor, now)
        return outcome

    def prepare(self, name: str, prefer: Prefer = "active", *, allow_secrets: bool = False) -> SkillKey:
        """Finds the skill to change, and puts on record what has happened to it on disk."""
        key = self._surely(lambda: locate(self, name, prefer))
        if allow_secrets is True and key.is_source:
            self._record_with_secrets(key)
        try:
            self.folders.check_skill(key)
        finally:
            self.bus.flush()
        return key

    def envelope(self, key: SkillKey, options: Options) -> _Envelope:
        """The fields that every change command has."""
        return _Envelope(
            scope=key.scope,
            name=key.name,
            mode=self._mode(options.get("propose"), approve=options.get("approve", False)),
            reason=options.get("reason"),
            allow_secrets=options.get("allow_secrets", False),
        )

    def occupant(self, key: SkillKey) -> str | None:
        """The folder in a skill's place, if it has files and is not one that Skilltrail wrote."""
        folder = self.folder_of(key)
        if not folder or key.is_source or not os.path.lexists(folder):
            return None
        root = self.folders.manifest.root_at(os.path.dirname(folder))
        if root and self.folders.manifest.placed(root, key.name):
            return None
        return folder if survey(folder).files or not os.path.isdir(folder) else None

    def _surely(self, find: Callable[[], T]) -> T:
        """While a shared store is down, what this machine's copy lacks may well be there."""
        try:
            return find()
        except NotFoundError:
            self.store.level()
            return find()

    def _mode(self, propose: bool | None, *, approve: bool) -> Mode:
        if propose is not None and not isinstance(propose, bool):
            raise InvalidInputError("propose must be True, False or None.")
        if approve:
            return "approve"
        if propose is False and self.write_approval and self.actor.is_agent:
            raise NotAllowedError("An agent cannot skip the approval gate; leave out propose=False.")
        return "propose" if (self.write_approval if propose is None else propose) else "direct"

    def _for(self, name: str, options: Options, prefer: Prefer = "active") -> _Envelope:
        self._mode(options.get("propose"), approve=False)  # A refusal must come before anything is recorded.
        key = self.prepare(name, prefer, allow_secrets=options.get("allow_secrets", False))
        return self.envelope(key, options)

    def _record_with_secrets(self, key: SkillKey) -> None:
        if (folder := self.folder_of(key)) and (files := survey(folder).read()):
            seen = commands.RecordDiskEdit(
                scope=key.scope, name=key.name, files=files, allow_secrets=True, reason="Seen on disk."
            )
            self.run(seen)

    def _scope_at(self, skill_dir: PathLike) -> str:
        self.actor.must_be_person("choose where a skill goes")
        found = self.workspace.scope_at(absolute(skill_dir))
        if found is None:
            raise NotAllowedError(
                f"{skill_dir} is neither the user's skills folder nor a project's .skilltrail/skills."
            )
        self.register_library(*found)
        return found[0]

    def _obstacle_to(self, view: PendingView) -> str | None:
        """What on this machine keeps a proposal from landing."""
        try:
            # Elsewhere an edit on disk changes no revision, and writing the folder will find it anyway.
            if view.key.is_source or not self.write_approval or view.action in REMOVALS:
                self.folders.check_skill(view.key)
        except ConflictError as error:
            return str(error)
        if view.key.is_source and view.base and view.action != "restore" and not view.permanent:
            folder = self.folder_of(view.key)
            if not folder or not os.path.isdir(folder):
                return f"The folder of '{view.name}' is not on this machine any more; reject {view.id}."
            if link := link_in_the_way(self, view.key, self.contents().tree(view.tree)):
                return link
        brings_folder = view.base is None or view.action == "restore"
        holder = self.occupant(view.key) if brings_folder else None
        if holder and not self.holds(holder, self.contents().files(view.tree)):
            return f"{holder} is in the way of '{view.name}'; move it away, then approve again."
        return None

    @staticmethod
    def holds(folder: str, files: Files) -> bool:
        """Whether a folder has exactly these files, in which case it can be taken over."""
        try:
            return survey(folder).read() == files
        except (SkillError, OSError):
            return False
