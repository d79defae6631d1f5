"""SkillRepository: every call that a program or an interface makes."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy
from typing import TYPE_CHECKING, Any, Self, Unpack

from skilltrail import adapters, domain, service
from skilltrail.adapters.settings import read_settings
from skilltrail.adapters.storage.connect import open_store
from skilltrail.adapters.storage.local import HISTORY_FILE
from skilltrail.domain.defaults import CHECK_SECONDS
from skilltrail.domain.scopes import USER
from skilltrail.domain.tree import DOCUMENT, Files
from skilltrail.projections.database import short_lock_timeout
from skilltrail.service.disclosure import may_see_proposal
from skilltrail.service.library import Library, Options

# A method names a module in full, and so imports it on first use: see `lazy.py`.
if TYPE_CHECKING:
    import skilltrail.adapters.backups
    import skilltrail.adapters.evals.checks
    import skilltrail.adapters.evals.evaluate
    import skilltrail.adapters.git_branch
    import skilltrail.adapters.projects
    import skilltrail.adapters.sources.imports
    import skilltrail.adapters.sources.proposals
    import skilltrail.adapters.sources.updates
    import skilltrail.domain.commands
    import skilltrail.service.audit.annotator
    import skilltrail.service.audit.blaming
    import skilltrail.service.audit.browse
    import skilltrail.service.audit.checkout
    import skilltrail.service.audit.follower
    import skilltrail.service.audit.holders
    import skilltrail.service.audit.inquiring
    import skilltrail.service.audit.library_search
    import skilltrail.service.audit.past
    import skilltrail.service.audit.revisions
    import skilltrail.service.audit.statistics
    import skilltrail.service.audit.uses
    import skilltrail.service.changes
    import skilltrail.service.delivery.copies
    import skilltrail.service.delivery.export
    import skilltrail.service.delivery.harnesses
    import skilltrail.service.delivery.pin_check
    import skilltrail.service.delivery.syncing
    import skilltrail.service.evals.evaluation
    import skilltrail.service.evals.subjects
    import skilltrail.service.learning.loop
    import skilltrail.service.policy
    import skilltrail.service.previews
    import skilltrail.service.review.analyzer
    import skilltrail.service.review.decisions
    import skilltrail.service.review.feedback
    import skilltrail.service.review.overview
    import skilltrail.service.review.queue_findings
    import skilltrail.service.review.threads
    import skilltrail.service.serving.catalog
    import skilltrail.service.serving.channels
    import skilltrail.service.team.hosting
    import skilltrail.service.team.monitor
    import skilltrail.service.team.notifications
    import skilltrail.service.team.sign_ins
    import skilltrail.service.team.tokens
    import skilltrail.service.tracing
    import skilltrail.service.upkeep.purge_plans
    import skilltrail.service.upkeep.purging
    import skilltrail.service.upkeep.verifying
    from skilltrail.adapters.evals.checks import CheckRun
    from skilltrail.adapters.evals.evaluate import EvalOptions
    from skilltrail.adapters.sources.imports import ImportReport, Progress
    from skilltrail.adapters.sources.updates import Outdated
    from skilltrail.domain.actors import Actor
    from skilltrail.domain.contents import Contents
    from skilltrail.domain.errors import SkillError
    from skilltrail.domain.evals.report import EvalReport
    from skilltrail.domain.event_types import Status
    from skilltrail.domain.findings import Finding
    from skilltrail.domain.leaks import Leak
    from skilltrail.domain.policy import Policy
    from skilltrail.domain.results import Action, Outcome
    from skilltrail.domain.review import CheckResult, ReviewState
    from skilltrail.domain.scopes import SkillKey
    from skilltrail.projections.audit import AuditTrail
    from skilltrail.projections.entries import HistoryEntry
    from skilltrail.projections.folders.notices import Notice
    from skilltrail.projections.skills import SkillView
    from skilltrail.service.audit.annotator import Annotator
    from skilltrail.service.audit.blaming import BlamedLine
    from skilltrail.service.audit.browse import SkillFile
    from skilltrail.service.audit.checkout import Checkout
    from skilltrail.service.audit.follower import Cursor, Follower
    from skilltrail.service.audit.holders import Holder
    from skilltrail.service.audit.library_search import LibrarySearch
    from skilltrail.service.audit.moments import Period, Time
    from skilltrail.service.audit.revisions import RevisionDiff
    from skilltrail.service.audit.statistics import SkillStatistics
    from skilltrail.service.audit.uses import AgentRun, Followed
    from skilltrail.service.bus import Bus
    from skilltrail.service.delivery.copies import Copy
    from skilltrail.service.delivery.export import Exported
    from skilltrail.service.delivery.harnesses import SettingsFiles
    from skilltrail.service.delivery.pin_check import PinCheck
    from skilltrail.service.delivery.publisher import Publication
    from skilltrail.service.delivery.syncing import Synced
    from skilltrail.service.discovery import PathLike
    from skilltrail.service.learning.loop import Learning
    from skilltrail.service.previews import PendingProposal, Preview
    from skilltrail.service.review.analyzer import ProposalAnalyzer
    from skilltrail.service.review.feedback import Feedback
    from skilltrail.service.review.overview import Overview
    from skilltrail.service.review.queue_findings import ListedFinding
    from skilltrail.service.review.threads import Interdiff
    from skilltrail.service.serving.catalog import Catalog
    from skilltrail.service.serving.channels import Release
    from skilltrail.service.serving.lint import Linted
    from skilltrail.service.team.hosting import Hosting
    from skilltrail.service.team.monitor import Monitor
    from skilltrail.service.team.notifications import Notifications
    from skilltrail.service.team.sign_ins import SignIns
    from skilltrail.service.team.tokens import Tokens
    from skilltrail.service.tracing import Use
    from skilltrail.service.upkeep.backup import BackupSummary
    from skilltrail.service.upkeep.purge_plans import PurgePlan
    from skilltrail.service.upkeep.purging import PurgeResult
    from skilltrail.service.upkeep.verifying import Verification


class SkillRepository:
    """The skills of one store, for one actor. It returns typed results, and raises subclasses of SkillError.

    It is safe to share between threads, and to keep using on both sides of a fork. `approved_only` leaves
    source skills out. `as_found` repairs nothing on opening, so that `verify` can see any damage.
    With a `channel`, each skill is served at the revision that was promoted to it. `signed_out` sends a
    server nothing: uses wait on this machine until it has a good token of the same actor.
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
        channel: str | None = None,
        signed_out: bool = False,
    ) -> None:
        settings = read_settings(
            home=home, store=store, actor=actor, write_approval=write_approval, token=token, channel=channel
        )
        opened, workspace = open_store(settings, as_found=as_found, signed_out=signed_out)
        self._library = Library(
            opened,
            workspace,
            opened.actor_for(settings.actor),
            write_approval=settings.write_approval,
            approved_only=approved_only,
            as_found=as_found,
            channel=settings.channel,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets go of the store."""
        self._library.close()

    @property
    def actor(self) -> Actor:
        """Who the history takes this repository's calls to be from."""
        return self._library.actor

    @property
    def write_approval(self) -> bool:
        """Whether changes are proposals by default."""
        return self._library.write_approval

    @property
    def channel(self) -> str | None:
        """The channel that is served. None: the latest approved revisions."""
        return self._library.channel

    @property
    def bus(self) -> Bus:
        """Publishes what is done through this repository."""
        return self._library.bus

    @property
    def home(self) -> str:
        """This machine's folder for the store and the user's skills."""
        return self._library.workspace.home

    @property
    def history_file(self) -> str:
        """Where a local store keeps the history."""
        return os.path.join(self.home, HISTORY_FILE)

    @staticmethod
    def exists(home: PathLike) -> bool:
        """Whether a home has a local store. Opening one that has none makes it."""
        return os.path.isfile(os.path.join(home, HISTORY_FILE))

    @staticmethod
    def wait_for_locks() -> AbstractContextManager[None]:
        """A block in which even the writes that a reader makes in passing wait for a busy store."""
        return short_lock_timeout(False)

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
        """The approved skills that are served here, by name."""
        return self._library.active()

    def suspended(self) -> list[SkillView]:
        """The suspended skills in reach, by name."""
        return self._library.suspended()

    def is_withheld(self, key: SkillKey) -> bool:
        """Whether a suspension keeps a skill's text from this actor, its past and its proposals included."""
        return self._library.is_withheld(key)

    def releases(self, name: str | None = None) -> list[Release]:
        """Where each channel points, for every active skill in reach or for one."""
        return service.serving.channels.releases(self._library, name)

    def archived(self) -> list[SkillView]:
        """The archived skills in reach, by name."""
        return self._library.archived()

    def find(self, name: str) -> SkillView:
        """The skill that a name means here, an active one first. `SCOPE/NAME` picks a scope."""
        skill = self._library.find(name)
        return self._library.in_channel(skill, by_name="/" not in name) if skill.status == "active" else skill

    def locate(self, name: str) -> SkillView:
        """The skill that a change of this name would go to, with any edit on disk put on record first."""
        return self._library.find(str(service.changes.prepare(self._library, name)))

    def files(self, name: str, revision: int | None = None) -> Files:
        """A revision's files. Reading the one that is served makes it the base of the actor's next edit."""
        library = self._library
        if revision is not None:
            library.check_not_suspended(skill := library.find(name))
            library.check_may_choose(skill.key, entry := library.trail.revision_entry(skill.key, revision))
            return library.contents().files(entry.digest)
        skill = library.readable(name)
        files = library.contents().files(skill.tree)
        library.seen.note_files(library.actor, skill.key, files, skill.tree)
        return files

    def read_file(self, name: str, path: str = DOCUMENT) -> SkillFile:
        """One file of `NAME@REV`, or of the skill that an agent here would get for `NAME`."""
        return service.audit.browse.read_file(self._library, name, path)

    def contents(self) -> Contents:
        """Reads trees and files by their digests."""
        return self._library.contents()

    def named(self, name: str) -> list[SkillView]:
        """The skills of this name in every scope and status, the one changed last first."""
        return self._library.views.skills.named(name)

    def skill(self, key: SkillKey) -> SkillView | None:
        """One skill in any status. None if no change has landed in it."""
        return self._library.views.skills.get(key)

    def suspension(self, key: SkillKey) -> HistoryEntry | None:
        """The event that last suspended a skill."""
        return next(self.history(str(key), event="suspended", last=1), None)

    def shared_names(self) -> set[str]:
        """The names that need their scope to mean one skill."""
        return self._library.views.skills.shared_names()

    def count(self, status: Status, containing: str = "") -> int:
        """How many skills of every scope have this status, and this text in their names."""
        return self._library.views.skills.count(status, containing)

    def page(self, status: Status, containing: str, limit: int, offset: int = 0) -> list[SkillView]:
        """Some of those skills, by name."""
        return service.audit.browse.page_of_skills(self._library, status, containing, limit, offset)

    def search(self, text: str, limit: int = 10) -> list[SkillView]:
        """The approved skills in reach that match, best first. It brings the index up to date."""
        return self.analyzer().similar.search(text, limit)

    def library_search(self) -> LibrarySearch:
        """Searches every text file of every scope and the archive. Keep it: it holds its index in memory."""
        return service.audit.library_search.LibrarySearch(self._library)

    def pack(self, revision: HistoryEntry) -> bytes:
        """The revision that an entry made, as the bytes of the `.skill` file that `export` would write."""
        return service.delivery.export.packed(revision.name, self.contents().files(revision.digest))

    def folder_of(self, key: SkillKey) -> str | None:
        """Where a skill's files are, or would be, on this machine."""
        if folder := self._library.folder_of(key):
            self._library.folders.backlog.write(folder)
        return folder

    def served_folder(self, scope: str) -> str:
        """The folder with the files that a scope serves: its write path, or the channel's own."""
        folder = self._library.served_folder(scope)
        self._library.folders.backlog.finish()
        return folder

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

    def remove_file(
        self, name: str, file_path: str, *, base: int | None = None, **options: Unpack[Options]
    ) -> Outcome:
        """Removes a file other than SKILL.md, as it was in `base` or else in the revision last read."""
        fields = self._library.fields_for(options)
        return self._change(domain.commands.RemoveFile(name=name, file_path=file_path, base=base, **fields))

    def archive(self, name: str, **options: Unpack[Options]) -> Outcome:
        """Takes a skill out of use."""
        return self._change(domain.commands.Archive(name=name, **self._library.fields_for(options)))

    def delete(self, name: str, *, hard: bool = False, **options: Unpack[Options]) -> Outcome:
        """Archives. `hard` removes the skill for good, and erases the content that nothing else uses."""
        return self._change(domain.commands.Delete(name=name, hard=hard, **self._library.fields_for(options)))

    def rollback(
        self, name: str, *, to: int | None = None, channel: str | None = None, **options: Unpack[Options]
    ) -> Outcome:
        """Goes one step back, again and again, or to revision `to`. Either way it is a new revision.

        With a `channel` it moves only that: back to what it served before its last promotion, or to `to`.
        """
        fields = self._library.fields_for(options)
        if channel is None:
            return self._change(domain.commands.Rollback(name=name, to=to, **fields))
        if to is None:
            return self._change(domain.commands.Demote(name=name, channel=channel, **fields))
        return self._change(domain.commands.Promote(name=name, channel=channel, revision=to, **fields))

    def promote(self, name: str, to: str, **options: Unpack[Options]) -> Outcome:
        """Points the channel `to` at `NAME@REV`, or at the latest revision of `NAME`."""
        command = domain.commands.Promote(name=name, channel=to, **self._library.fields_for(options))
        return service.changes.promote(self._library, command)

    def suspend(self, name: str, *, reason: str | None = None) -> Outcome:
        """Stops serving a skill at once, in every channel, whatever the queue and the policy."""
        return service.changes.suspend(self._library, domain.commands.Suspend(name=name, reason=reason))

    def unreached_copies(self, name: str) -> list[Copy]:
        """Where a suspended skill may still be found: pinned, published, offline, or in someone's folder."""
        return service.delivery.copies.unreached_copies(self._library, name)

    def resume(self, name: str, **options: Unpack[Options]) -> Outcome:
        """Serves a suspended skill again. Like any change, it passes the gate."""
        return self._change(domain.commands.Resume(name=name, **self._library.fields_for(options)))

    def restore(self, name: str, *, skill_dir: PathLike | None = None, **options: Unpack[Options]) -> Outcome:
        """Brings an archived skill back, into the user's or a project's write path if `skill_dir` is one."""
        command = domain.commands.Restore(name=name, **self._library.fields_for(options))
        return service.changes.restore(self._library, command, skill_dir)

    def move(self, name: str, to: str, **options: Unpack[Options]) -> Outcome:
        """Gives a skill the name `to` or, with `SCOPE/NAME`, another scope. Its past goes with it."""
        command = domain.commands.Move(name=name, destination=to, **self._library.fields_for(options))
        return service.changes.move(self._library, command)

    def _change(self, command: domain.commands.AnyChange) -> Outcome:
        return service.changes.change(self._library, command)

    # Reviewing. A `proposal` is an id, or the name of a skill that has just one.

    def pending(
        self, name: str | None = None, *, by: str | None = None, source: PathLike | None = None
    ) -> list[PendingProposal]:
        """The proposals of every scope, oldest first: all, or those `by` an actor or from a `source`.

        A reader's or an agent's token shows only its own.
        """
        proposals = service.previews.pending(self._library, name, by)
        if source is None:
            return proposals
        return adapters.sources.proposals.from_source(self._library, proposals, source)

    def preview(self, proposal: str, *, shown: bool = True) -> Preview:
        """What approving now would do. If it is `shown`, the actor's decision holds only for this version."""
        preview = service.previews.preview(self._library, proposal)
        if shown:
            service.previews.note_shown(self._library, preview.proposal)
        return preview

    def note_shown(self, proposal: PendingProposal, *, left_out: Collection[str]) -> list[str]:
        """Counts a preview as shown unless it left out a revised file. Then it returns the revised files."""
        return service.review.threads.note_shown_in_part(self._library, proposal, left_out)

    def pending_count(self) -> int:
        """How many proposals wait, also those that the actor may not read."""
        return len(self._library.views.proposals.all())

    def pending_ids(self, name: str | None = None) -> list[str]:
        """The ids that `pending` would list, which is quicker."""
        return [view.id for view in service.previews.queue(self._library, name)]

    def may_see(self, proposal_id: str) -> bool:
        """Whether a proposal has had this id, and the actor may read it."""
        return self.trail.knows_id(proposal_id) and may_see_proposal(
            self.actor, self._library.views, proposal_id
        )

    def findings(self, preview: Preview) -> list[Finding]:
        """What a reviewer should not miss in a proposal."""
        return self.analyzer().findings(preview)

    def findings_of_each(self, proposals: Sequence[PendingProposal]) -> list[list[ListedFinding]]:
        """The same for a whole queue, from a cache and without near duplicates."""
        return service.review.queue_findings.cached_findings(self._library, proposals)

    def analyzer(self) -> ProposalAnalyzer:
        """Gives `findings` and `search` from memory, for a server that is asked again and again."""
        return service.review.analyzer.ProposalAnalyzer(self._library)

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

    def approve_each(
        self, versions: Mapping[str, str], *, reason: str | None = None
    ) -> dict[str, Outcome | SkillError]:
        """Approves many, given each id with the `version` that was listed. A refusal stops no other.

        It refuses what a bare `approve` would, and what the actor has requested changes to.
        """
        return service.review.decisions.decide_each(self._library, domain.commands.Approve, versions, reason)

    def reject_each(
        self, versions: Mapping[str, str], *, reason: str | None = None
    ) -> dict[str, Outcome | SkillError]:
        """Rejects many, on the same terms."""
        return service.review.decisions.decide_each(self._library, domain.commands.Reject, versions, reason)

    def amend(
        self,
        proposal: str,
        files: Mapping[str, bytes | None],
        *,
        approve: bool = False,
        reason: str | None = None,
        expect: str | None = None,
        shown: str | None = None,
        allow_secrets: bool = False,
    ) -> Outcome:
        """Replaces a proposal's files, or with None removes them. If `approve` then fails, that stays.

        It takes a reviewer, or the proposal's author.
        """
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

    def request_changes(
        self, proposal: str, *, reason: str, expect: str | None = None, shown: str | None = None
    ) -> Outcome:
        """Holds a proposal until its content changes, or this reviewer approves."""
        command = domain.commands.RequestChanges(id=proposal, reason=reason, expect=expect, shown=shown)
        return service.review.decisions.decide(self._library, command)

    def comment(
        self,
        proposal: str,
        text: str,
        *,
        path: str | None = None,
        line: int | None = None,
        shown: str | None = None,
    ) -> Outcome:
        """Adds to a proposal's thread. A `line` counts in the file `path` as it would land."""
        command = domain.commands.Comment(id=proposal, reason=text, path=path, line=line, shown=shown)
        return service.review.decisions.decide(self._library, command)

    def thread(self, proposal: str) -> list[HistoryEntry]:
        """Every event of a proposal, oldest first, whether it waits or was decided."""
        return service.review.threads.thread(self._library, proposal)

    def interdiff(self, proposal: str) -> Interdiff | None:
        """What has changed in a proposal since the version that this actor knew before."""
        return service.review.threads.interdiff(self._library, proposal)

    def review_state(self, proposal: PendingProposal | str) -> ReviewState:
        """Who has approved a waiting proposal, how its checks came out, and what it still needs."""
        return service.review.threads.state_of(self._library, proposal)

    def approval_refusal(self, proposal: str, *, among_many: bool = False) -> str | None:
        """Why this actor's approval would fail now, alone or in `approve_each`, if so. It writes nothing."""
        return service.review.decisions.approval_refusal(self._library, proposal, among_many)

    def proposed_files(self, proposal: PendingProposal | str) -> Files:
        """The whole skill as a proposal would leave it or, if that is stale, as it was proposed."""
        return service.review.threads.proposed_files(self._library, proposal)

    def record_check(
        self,
        proposal: str,
        name: str,
        *,
        passed: bool,
        digest: str,
        summary: str | None = None,
        report: str | None = None,
    ) -> Outcome:
        """Records a check's verdict. It fails unless `digest`, which it ran on, is what would land now."""
        command = domain.commands.RecordCheck(
            id=proposal,
            check=name,
            verdict="passed" if passed else "failed",
            digest=digest,
            reason=summary,
            report=report,
        )
        return self._library.run(command)

    def checks(self, key: SkillKey, digest: str) -> list[CheckResult]:
        """The results of the checks that ran on these files of a skill, oldest first."""
        return self.trail.checks(key, digest)

    def check_report(self, result: CheckResult) -> str | None:
        """The longer report that was recorded with a result, such as an eval's cases."""
        return service.review.threads.check_report(self._library, result)

    def run_check(
        self, proposal: str, name: str, command: Sequence[str], *, timeout: float = CHECK_SECONDS
    ) -> CheckRun:
        """Runs a program on temporary copies of a proposal's files, and records whether it exited with 0."""
        return adapters.evals.checks.run_check(self._library, proposal, name, command, timeout)

    def unchecked(self, name: str) -> list[PendingProposal]:
        """The proposals on which the check of this name could run, and has no result that counts."""
        return service.evals.subjects.unchecked(self._library, name)

    def evaluate(self, target: str, **options: Unpack[EvalOptions]) -> EvalReport:
        """Runs an eval of a proposal, which records the check `evals`, or of a skill against none."""
        return adapters.evals.evaluate.evaluate(self._library, target, **options)

    def eval_report(self, position: int) -> EvalReport:
        """The report of the eval whose check was recorded at this position."""
        return service.evals.evaluation.recorded_report(self._library, position)

    def lint_proposal(self, proposal: str) -> Linted:
        """The problems of the skill as a proposal would land it."""
        return service.evals.subjects.lint_proposal(self._library, proposal)

    def withdraw(self, proposal: str, *, reason: str | None = None) -> Outcome:
        """Takes back a proposal of this actor's own."""
        return self._library.run(domain.commands.Withdraw(id=proposal, reason=reason))

    def decisions(self, name: str | None = None, limit: int = 20) -> list[Feedback]:
        """This actor's proposals that were last decided or rolled back, with what was said, latest first."""
        return service.review.feedback.decisions(self._library, name, limit)

    def unread_feedback(self, limit: int = 100) -> AbstractContextManager[list[Feedback]]:
        """What others have said and decided of this actor's proposals since the last such block.

        Of the blocks on one machine, one gets each remark. If it raises, the next gets the remark again.
        """
        return service.review.feedback.unread_feedback(self._library, limit)

    def policy(self) -> Policy:
        """The rules in force for the gate."""
        return service.policy.policy_in(self._library.views)

    def policy_shortfalls(self) -> list[str]:
        """A sentence for each rule that the people whose tokens can approve are too few to meet."""
        return service.policy.policy_shortfalls(self._library)

    def would_need(self, name: str, action: Action, *, to: int | None = None) -> list[str]:
        """What a proposal of this actor's would wait for. Nothing, if their own approval can land it.

        `to` is the revision that a rollback leads to.
        """
        return service.policy.would_need(self._library, name, action, to)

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
        proposal: str | None = None,
        before: int | None = None,
        last: int | None = None,
        as_found: bool = False,
        **period: Unpack[Period],
    ) -> Iterator[HistoryEntry]:
        """The events that match, oldest first: all, or the `last` few `before` a position.

        A text that was altered in the store raises or, `as_found`, reads as "[altered]".
        """
        selection = service.audit.inquiring.selection_of(self, name, actor=actor, event=event, **period)
        trail = self.trail.as_found() if as_found else self.trail
        return service.audit.inquiring.entries_of(trail, selection._replace(id=proposal, before=before), last)

    def annotator(self) -> Annotator:
        """Says what entries leave unsaid, such as who issued an approval's token. Make one for each list."""
        return service.audit.annotator.Annotator(self._library)

    def diff(self, old: str, new: str | None = None) -> RevisionDiff:
        """Compares one `NAME@REV` with another, or with the latest."""
        return service.audit.revisions.diff_revisions(self._library, old, new)

    def diff_of(self, entry: HistoryEntry) -> str | None:
        """What an event changed or proposed, as a unified diff. None if it has no content."""
        return service.audit.revisions.diff_of(self._library, entry)

    def trees_of(self, entry: HistoryEntry) -> tuple[str | None, str | None]:
        """The digests of the trees before and after what an event changed or proposed."""
        return service.audit.revisions.trees_of(self._library, entry)

    def differing_files(self, before: str | None, after: str | None) -> tuple[Files, Files]:
        """From each of two trees, the files that differ, and SKILL.md."""
        return service.previews.differing_files(before, after, self.contents())

    def checkout(self, folder: PathLike, scope: str | None = None) -> Checkout:
        """Copies the active skills in reach, or one scope's, into a new folder."""
        return service.audit.checkout.checkout(self, folder, scope)

    def blame(self, name: str, path: str = DOCUMENT, revision: int | None = None) -> list[BlamedLine]:
        """Who wrote and who approved each line of a file."""
        return service.audit.blaming.blame(self, name, path, revision)

    def follow(self, after: Cursor | str | int | None = None, pattern: str = "skill:*") -> Follower:
        """Every process's events, from now or after a cursor."""
        return service.audit.follower.Follower(self._library, after, pattern)

    # Usage

    def record_use(self, key: SkillKey, revision: int | None, digest: str | None) -> Use:
        """Records that the actor was handed a skill's text."""
        return service.tracing.record_use(self._library, key, revision, digest)

    def record_outcome(self, use: Use, *, succeeded: bool, duration_ms: float) -> None:
        """Records how a use came out."""
        service.tracing.record_outcome(self._library, use, succeeded=succeeded, duration_ms=duration_ms)

    def uses(
        self,
        name: str | None = None,
        *,
        agent: str | None = None,
        run_id: str | None = None,
        by_day: bool = False,
        **period: Unpack[Period],
    ) -> list[Followed]:
        """The revisions that agents were handed, and who approved them. `by_day` keeps UTC's days apart."""
        return service.audit.uses.uses(self._library, name, agent, run_id, by_day, **period)

    def runs(
        self,
        name: str | None = None,
        *,
        agent: str | None = None,
        run_id: str | None = None,
        **period: Unpack[Period],
    ) -> list[AgentRun]:
        """The runs in which agents were handed a skill, `NAME@REV` or any, and how each came out."""
        return service.audit.uses.runs(self._library, name, agent, run_id, **period)

    def holders(self, name: str | None = None, *, since: Time | None = None) -> list[Holder]:
        """The managers and folders that last held a skill or `NAME@REV`, or all, with what they lag in."""
        return service.audit.holders.holders(self._library, name, since)

    def holder_caveats(self, name: str | None = None, *, since: Time | None = None) -> list[str]:
        """Each reason why that list may lack a holder. An empty list is no all-clear while there is one."""
        return service.audit.holders.caveats(self._library, name, since)

    def statistics(self, name: str | None = None) -> list[SkillStatistics]:
        """Uses and outcomes of every skill, the most used first, or of those of one name."""
        return service.audit.statistics.statistics(self, name)

    def usage_of(self, key: SkillKey) -> SkillStatistics:
        """The same for one skill, with every revision."""
        return service.audit.statistics.usage_of(self, key)

    def prune(self, before: Time) -> int:
        """Removes the usage events older than a time, and returns their number. Their totals stay."""
        return service.audit.statistics.prune(self, before)

    def pruned_until(self, **period: Unpack[Period]) -> str | None:
        """The time before which the usage log was pruned, if that may have taken uses of the period."""
        return service.audit.uses.pruned_until(self._library, **period)

    # Agents

    def catalog(self, *, beside: Catalog | None = None, approved: bool = True) -> Catalog:
        """The skills that this actor is offered, as a snapshot that moves only when it is reloaded."""
        catalog = service.serving.catalog.Catalog(self._library, beside=beside, approved=approved)
        self._library.reporter.watch(catalog, self.actor)
        return catalog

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
        return service.team.tokens.Tokens(self._library)

    @property
    def sign_ins(self) -> SignIns:
        """The sign-ins to this store's review page, and the tokens that people make there for themselves."""
        return service.team.sign_ins.SignIns(self._library)

    def monitor(self) -> Monitor:
        """Gives the queue's depth, the counts of decisions and uses, and the webhooks' lag. Keep it."""
        return service.team.monitor.Monitor(self._library)

    @property
    def notifications(self) -> Notifications:
        """Adds, lists, tests and removes the webhooks that this store's server sends events to."""
        return service.team.notifications.Notifications(self._library)

    @property
    def hosting(self) -> Hosting:
        """What a server gives its clients: their commands run, and the history and usage log to copy."""
        return service.team.hosting.Hosting(self._library)

    # Folders

    def import_skills(
        self,
        source: PathLike,
        *,
        only: Collection[str] = (),
        dry_run: bool = False,
        history: bool = False,
        include_rejected: bool = False,
        progress: Progress = lambda skills, _: skills,
        **options: Unpack[Options],
    ) -> ImportReport:
        """Imports from a folder, an archive, a git repository or a PraisonAI home."""
        return adapters.sources.imports.import_skills(
            self,
            source,
            only=only,
            dry_run=dry_run,
            history=history,
            include_rejected=include_rejected,
            progress=progress,
            **options,
        )

    def outdated(self, names: Collection[str] = ()) -> list[Outdated]:
        """The imported skills whose source has moved on, or cannot be reached. It changes nothing."""
        return adapters.sources.updates.outdated(self._library, names)

    def update(
        self, names: Collection[str] = (), *, include_rejected: bool = False, **options: Unpack[Options]
    ) -> list[ImportReport]:
        """Imports again from each remembered source, version and selection, or only for these skills."""
        return adapters.sources.updates.update(self._library, names, options, include_rejected)

    def forget_source(self, address: str) -> list[str]:
        """Stops updating from a source until it is imported again. Returns its skills, which stay."""
        return adapters.sources.updates.forget_source(self._library, address)

    def check_folders(self) -> list[Notice]:
        """Saves what was edited on disk in the folders in reach, and writes what is missing there."""
        return self._library.check_folders()

    def export(self, name: str, to: PathLike | None = None, *, force: bool = False) -> Exported:
        """Copies `NAME`, `NAME@REV` or a proposal to a .skill or .zip file, or to a folder."""
        return service.delivery.export.export_skill(self, name, to, force=force)

    def publish(self, repository: PathLike, *, scope: str = USER, channel: str | None = None) -> Publication:
        """Adds a scope's landed changes to a git repository, given as a path or a URL. It never forces."""
        return adapters.git_branch.publish(self._library, repository, scope, channel)

    def sync(
        self,
        to: PathLike | None = None,
        *,
        only: Collection[str] | None = None,
        pin: bool = False,
        update: bool = False,
        channel: str | None = None,
    ) -> list[Synced]:
        """Keeps the folder `to`, or else every folder that is kept. Only `update` moves one with a `pin`."""
        return service.delivery.syncing.sync_skills(
            self, to, only=only, pin=pin, update=update, channel=channel
        )

    def channel_for(self, folder: PathLike, channel: str | None = None) -> str | None:
        """What a folder would follow if it were synced: `channel`, its own, or this repository's."""
        return service.delivery.syncing.channel_for(self._library, folder, channel)

    def check_pins(self, to: PathLike | None = None) -> list[PinCheck]:
        """Compares a pinned folder, or this checkout's, with its lock, and the lock with the history."""
        return service.delivery.pin_check.check_pins(self._library, to)

    @staticmethod
    def check_pinned_files(to: PathLike | None = None) -> list[PinCheck]:
        """The first half of `check_pins`, which needs no store."""
        return service.delivery.pin_check.check_files(to)

    def watch(self) -> Iterator[list[Synced]]:
        """Syncs again and again, and yields each result."""
        return service.delivery.syncing.watch_targets(self)

    def stop_syncing(self, folder: PathLike) -> Synced:
        """Stops keeping a folder, and takes out what was written there."""
        return service.delivery.syncing.stop_syncing(self, folder)

    def init_project(self) -> tuple[str, str]:
        """Gives the working folder skills of its own, and returns their scope and write path."""
        return adapters.projects.init_project(self._library)

    def overview(self) -> Overview:
        """What waits for a person, and how the folders stand."""
        return service.review.overview.overview(self._library)

    # Harnesses

    def is_connected(self, harness: str, folder: str, *, check: bool = False) -> bool:
        """Whether a folder is synced for a harness. With `check`, it raises if it could not be."""
        return service.delivery.harnesses.is_connected(self._library, harness, folder, check=check)

    def check_channel(self, harness: str, folder: str, channel: str | None) -> None:
        """Raises if giving a harness this channel would move a folder that another one shares."""
        service.delivery.harnesses.check_channel(self._library, harness, folder, channel)

    def connect(
        self,
        harness: str,
        folder: str,
        files: SettingsFiles,
        agents: Sequence[str] = (),
        channel: str | None = None,
    ) -> Synced:
        """Syncs a harness's folder, with what `agents` have learned, and writes its settings files."""
        return service.delivery.harnesses.connect(self._library, harness, folder, files, agents, channel)

    def disconnect(self, harness: str, folder: str, files: SettingsFiles) -> Synced | None:
        """Undoes `connect`. None if the folder was not synced for the harness."""
        return service.delivery.harnesses.disconnect(self._library, harness, folder, files)

    def digest_of_folder(self, folder: str) -> str | None:
        """The digest of a skill's files on the disk, without the private ones."""
        return service.delivery.harnesses.digest_of_folder(self._library, folder)

    def record_folder_use(self, folder: str, digest: str | None, run_id: str | None = None) -> Use:
        """Records that a harness read a skill's folder while it had this digest."""
        return service.delivery.harnesses.record_folder_use(self._library, folder, digest, run_id)

    # The store

    def verify(self, anchor: str | None = None) -> Verification:
        """Checks the history and all that is made from it. Open the repository with `as_found`."""
        return service.upkeep.verifying.verify(self, anchor)

    def rebuild(self, *, accept_loss: bool = False) -> int:
        """Makes every view and folder anew, and returns the number of events."""
        if accept_loss:
            self.actor.require("decide", "accept that events are lost")
            self._library.store.accept_loss()
        return self._library.rebuild()

    def backup(self, path: PathLike) -> BackupSummary:
        """Writes the history and the usage log to one file."""
        return adapters.backups.backup(self, path)

    def load(self, path: PathLike) -> BackupSummary:
        """Verifies a backup, then fills an empty store with it."""
        return adapters.backups.load(self, path)

    def plan_purge(self, target: str | Leak, path: str | None = None) -> PurgePlan:
        """What purging a leaked text, `NAME[@REV]` or its file `path` would do."""
        return service.upkeep.purge_plans.plan_purge(self, service.upkeep.purge_plans.target_of(target, path))

    def purge(
        self,
        target: str | Leak,
        path: str | None = None,
        *,
        reason: str | None = None,
        confirmed: PurgePlan | None = None,
    ) -> PurgeResult:
        """Erases for good. It refuses to change or reject anything that the plan `confirmed` did not."""
        meant = service.upkeep.purge_plans.target_of(target, path)
        return service.upkeep.purging.purge(self, meant, reason=reason, confirmed=confirmed)
