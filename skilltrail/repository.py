"""SkillRepository: every call that a program or an interface makes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from copy import copy
from typing import TYPE_CHECKING, Any, Self, Unpack

from skilltrail import adapters, domain, service
from skilltrail.adapters.settings import read_settings
from skilltrail.adapters.storage.connect import open_store
from skilltrail.domain.tree import DOCUMENT, Files
from skilltrail.service.library import Library, Options

if TYPE_CHECKING:
    # At run time each of these is imported when a method first needs it: see `lazy.py`.
    import skilltrail.adapters.sources.importing
    import skilltrail.domain.commands
    import skilltrail.service.audit.blaming
    import skilltrail.service.audit.following
    import skilltrail.service.audit.inquiring
    import skilltrail.service.audit.past
    import skilltrail.service.changes
    import skilltrail.service.learning.loop
    import skilltrail.service.policy
    import skilltrail.service.previews
    import skilltrail.service.review.decisions
    import skilltrail.service.serving.catalog
    import skilltrail.service.team.hosting
    import skilltrail.service.team.tokens
    from skilltrail.adapters.sources.importing import ImportReport
    from skilltrail.domain.actors import Actor
    from skilltrail.domain.policy import Policy
    from skilltrail.domain.results import Outcome
    from skilltrail.domain.scopes import SkillKey
    from skilltrail.projections.audit import AuditTrail, HistoryEntry
    from skilltrail.projections.folders.notices import Notice
    from skilltrail.projections.skills import SkillView
    from skilltrail.service.audit.blaming import BlamedLine
    from skilltrail.service.audit.following import Cursor, Follower
    from skilltrail.service.audit.moments import Time
    from skilltrail.service.bus import Bus
    from skilltrail.service.discovery import PathLike
    from skilltrail.service.learning.loop import Learning
    from skilltrail.service.previews import PendingProposal, Preview
    from skilltrail.service.serving.catalog import Catalog
    from skilltrail.service.team.hosting import Hosting
    from skilltrail.service.team.tokens import Tokens


class SkillRepository:
    """The skills of one store, for one actor. It returns typed results, and raises subclasses of SkillError.

    It is safe to share between threads, and to keep using on both sides of a fork. `approved_only` leaves
    source skills out. `as_found` repairs nothing on opening, so that `verify` can see any damage.
    """

    def __init__(
        self,
        write_approval: bool | None = None,
        *,
        actor: str | None = None,
        home: PathLike | None = None,
        store: str | None = None,
        token: str | None = None,
        approved_only: bool = False,
        as_found: bool = False,
    ) -> None:
        settings = read_settings(
            home=home, store=store, actor=actor, write_approval=write_approval, token=token
        )
        opened, workspace = open_store(settings, as_found=as_found)
        self._library = Library(
            opened,
            workspace,
            opened.actor_for(settings.actor),
            write_approval=settings.write_approval,
            approved_only=approved_only,
            as_found=as_found,
        )

    if not TYPE_CHECKING:  # TEMPORARY, until every interface calls the facade alone.

        def __getattr__(self, name: str) -> Any:
            return getattr(object.__getattribute__(self, "_library"), name)

        def __setattr__(self, name: str, value: Any) -> None:
            object.__setattr__(self if name == "_library" else self._library, name, value)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets go of the store."""
        self._library.store.close()

    @property
    def actor(self) -> Actor:
        """Who the history takes this repository's calls to be from."""
        return self._library.actor

    @property
    def write_approval(self) -> bool:
        """Whether changes are proposals by default."""
        return self._library.write_approval

    @property
    def bus(self) -> Bus:
        """Publishes what is done through this repository."""
        return self._library.bus

    def acting_as(self, actor: Actor) -> Self:
        """The same store and bus, for another actor. A token's bearer keeps its name and limits."""
        other = copy(self)
        other._library = self._library.acting_as(actor)
        return other

    def at(self, when: int | Time) -> Self:
        """A read-only repository of the approved skills as they stood at a position or a time."""
        return service.audit.past.library_at(self, when)

    # Reading

    def active(self) -> list[SkillView]:
        """The approved skills in reach, by name."""
        return self._library.active()

    def archived(self) -> list[SkillView]:
        """The archived skills in reach, by name."""
        return self._library.archived()

    def find(self, name: str) -> SkillView:
        """The skill that a name means here, an active one first. `SCOPE/NAME` picks a scope."""
        return self._library.find(name)

    def locate(self, name: str) -> SkillView:
        """The skill that a change of this name would go to, with any edit on disk put on record first."""
        return self.find(str(service.changes.prepare(self._library, name)))

    def files(self, name: str, revision: int | None = None) -> Files:
        """A revision's files. Reading the latest makes it the base of the actor's next edit."""
        library = self._library
        skill = library.find(name)
        if revision is not None:
            return library.contents().files(library.trail.revision(skill.key, revision).tree)
        files = library.contents().files(skill.tree)
        library.seen.note_files(library.actor, skill.key, files, skill.tree)
        return files

    def folder_of(self, key: SkillKey) -> str | None:
        """Where a skill's files are, or would be, on this machine."""
        return self._library.folder_of(key)

    # Changing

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
        """Makes a new skill. `skill_dir` is the user's or a project's write path, to put it there."""
        command = domain.commands.Create(
            name=name,
            content=content,
            description=description,
            category=category,
            agent_created=agent_created,
            **self._library.fields_for(options),
        )
        return service.changes.create(self._library, command, skill_dir)

    def edit(
        self,
        name: str,
        content: str | None = None,
        *,
        description: str | None = None,
        base: int | None = None,
        **options: Unpack[Options],
    ) -> Outcome:
        """Replaces SKILL.md or its description, starting from `base` or else from the revision last read."""
        fields = self._library.fields_for(options)
        return self._change(
            domain.commands.Edit(name=name, content=content, description=description, base=base, **fields)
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
        """Replaces text that matches once, in SKILL.md or in `file_path`."""
        command = domain.commands.Patch(
            name=name,
            old_string=old_string,
            new_string=new_string,
            file_path=file_path,
            replace_all=replace_all,
            **self._library.fields_for(options),
        )
        return self._change(command)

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
        """Adds or replaces a file. By default it keeps its mode."""
        command = domain.commands.WriteFile(
            name=name,
            file_path=file_path,
            content=domain.commands.Binary(base64=content) if isinstance(content, bytes) else content,
            executable=executable,
            base=base,
            **self._library.fields_for(options),
        )
        return self._change(command)

    def remove_file(self, name: str, file_path: str, **options: Unpack[Options]) -> Outcome:
        """Removes a file other than SKILL.md."""
        fields = self._library.fields_for(options)
        return self._change(domain.commands.RemoveFile(name=name, file_path=file_path, **fields))

    def archive(self, name: str, **options: Unpack[Options]) -> Outcome:
        """Takes a skill out of use."""
        return self._change(domain.commands.Archive(name=name, **self._library.fields_for(options)))

    def delete(self, name: str, *, hard: bool = False, **options: Unpack[Options]) -> Outcome:
        """Archives. `hard` removes the skill for good, and erases the content that nothing else uses."""
        return self._change(domain.commands.Delete(name=name, hard=hard, **self._library.fields_for(options)))

    def rollback(self, name: str, *, to: int | None = None, **options: Unpack[Options]) -> Outcome:
        """Goes one step back, again and again, or to revision `to`. Either way it is a new revision."""
        return self._change(domain.commands.Rollback(name=name, to=to, **self._library.fields_for(options)))

    def restore(self, name: str, *, skill_dir: PathLike | None = None, **options: Unpack[Options]) -> Outcome:
        """Brings an archived skill back, into the user's or a project's write path if `skill_dir` is one."""
        command = domain.commands.Restore(name=name, **self._library.fields_for(options))
        return service.changes.restore(self._library, command, skill_dir)

    def _change(self, command: domain.commands.AnyChange) -> Outcome:
        return service.changes.change(self._library, command)

    # Reviewing. A `proposal` is an id, or the name of a skill that has just one.

    def pending(self, name: str | None = None) -> list[PendingProposal]:
        """The proposals of every scope, oldest first. A reader's or an agent's token shows only its own."""
        return service.previews.pending(self._library, name)

    def preview(self, proposal: str, *, shown: bool = True) -> Preview:
        """What approving now would do. If it is `shown`, the actor's decision holds only for this version."""
        preview = service.previews.preview(self._library, proposal)
        if shown:
            service.previews.note_shown(self._library, preview.proposal)
        return preview

    def approve(
        self, proposal: str, *, reason: str | None = None, expect: str | None = None, shown: str | None = None
    ) -> Outcome:
        """Approves. It fails if the digest that would land is not `expect`, or its `version` not `shown`."""
        command = domain.commands.Approve(id=proposal, reason=reason, expect=expect, shown=shown)
        return service.review.decisions.decide(self._library, command)

    def reject(
        self, proposal: str, *, reason: str | None = None, expect: str | None = None, shown: str | None = None
    ) -> Outcome:
        """Rejects, on the same terms."""
        command = domain.commands.Reject(id=proposal, reason=reason, expect=expect, shown=shown)
        return service.review.decisions.decide(self._library, command)

    def amend(
        self,
        proposal: str,
        files: Mapping[str, bytes],
        *,
        approve: bool = False,
        reason: str | None = None,
        expect: str | None = None,
        shown: str | None = None,
        allow_secrets: bool = False,
    ) -> Outcome:
        """Replaces some of a proposal's files with a reviewer's own. If `approve` then fails, they stay."""
        command = domain.commands.Amend(
            id=proposal,
            files=dict(files),
            reason=reason,
            expect=expect,
            shown=shown,
            allow_secrets=allow_secrets,
        )
        decisions = service.review.decisions
        return (decisions.amend_and_approve if approve else decisions.decide)(self._library, command)

    def policy(self) -> Policy:
        """The rules in force for the gate."""
        return service.policy.policy_in(self._library.views)

    def change_policy(self, change: Callable[[Policy], Policy], *, reason: str | None = None) -> Outcome:
        """Sets what `change` makes of the policy. It fails if someone else changes the policy meanwhile."""
        return service.policy.change_policy(self._library, change, reason=reason)

    # Auditing

    @property
    def trail(self) -> AuditTrail:
        """The history as this actor may see it, for queries of your own."""
        return self._library.trail

    def history(
        self,
        name: str | None = None,
        *,
        actor: str | None = None,
        event: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
    ) -> Iterator[HistoryEntry]:
        """The events that match, oldest first. Both ends of the period count."""
        selection = service.audit.inquiring.selection_of(
            self, name, actor=actor, event=event, since=since, until=until
        )
        return self.trail.stream(selection)

    def blame(self, name: str, path: str = DOCUMENT, revision: int | None = None) -> list[BlamedLine]:
        """Who wrote and who approved each line of a file."""
        return service.audit.blaming.blame(self, name, path, revision)

    def follow(self, after: Cursor | str | int | None = None, pattern: str = "skill:*") -> Follower:
        """Every process's events, from now or after a cursor."""
        return service.audit.following.Follower(self._library, after, pattern)

    # Agents

    def catalog(self, *, beside: Catalog | None = None, approved: bool = True) -> Catalog:
        """The skills that this actor is offered, as a snapshot that moves only when it is reloaded."""
        return service.serving.catalog.Catalog(self._library, beside=beside, approved=approved)

    def with_own_sources(self, *, enabled: bool = True) -> Self:
        """The same store, having discovered no source skill yet. Unless `enabled`, it never will."""
        other = self.acting_as(self.actor)
        other._library.discovery = self._library.discovery.another(enabled=enabled)
        return other

    @property
    def learning(self) -> Learning:
        """Observing runs, and the candidates and learned skills that come of them."""
        return service.learning.loop.Learning(self._library)

    # Serving a team

    @property
    def tokens(self) -> Tokens:
        """Issues, lists, revokes and checks the tokens of this store's server."""
        return service.team.tokens.tokens_of(self._library)

    @property
    def hosting(self) -> Hosting:
        """What a server gives its clients: their commands run, and the history and usage log to copy."""
        return service.team.hosting.Hosting(self._library)

    # Folders, and the store itself

    def import_skills(
        self,
        source: PathLike,
        *,
        only: Collection[str] = (),
        dry_run: bool = False,
        **options: Unpack[Options],
    ) -> ImportReport:
        """Imports from a folder, an archive, a git repository or a PraisonAI home."""
        return adapters.sources.importing.import_skills(self, source, only=only, dry_run=dry_run, **options)

    def check_folders(self) -> list[Notice]:
        """Saves what was edited on disk in the folders in reach, and writes what is missing there."""
        return self._library.check_folders()

    def rebuild(self) -> int:
        """Makes every view and folder anew, and returns the number of events."""
        return self._library.rebuild()
