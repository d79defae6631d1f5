"""What the service works with: one actor, a store, and this machine's folders."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Protocol, Self, TypedDict, TypeVar

from skilltrail.domain.actors import AGENT_PREFIX, Actor
from skilltrail.domain.channels import LATEST, check_channel
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import (
    ConflictError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
    SkillError,
)
from skilltrail.domain.names import check_is_text, stored_name
from skilltrail.domain.results import Mode, Outcome
from skilltrail.domain.scopes import PROJECT_PREFIX, SkillKey
from skilltrail.logs import log
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.database import short_lock_timeout
from skilltrail.projections.entries import HistoryEntry
from skilltrail.projections.folders.manifest import RootFolder
from skilltrail.projections.folders.notices import Notice
from skilltrail.projections.folders.sources import source_key
from skilltrail.projections.served import ServedSkills
from skilltrail.projections.skills import SkillView
from skilltrail.projections.views import Views
from skilltrail.service.committer import Committer
from skilltrail.service.disclosure import (
    is_outside_channel,
    is_withheld,
    may_read_suspended,
    suspended_error,
    trail_for,
)
from skilltrail.service.discovery import Discovery
from skilltrail.service.folder_sync import FolderSync
from skilltrail.service.holding_reporter import HoldingReporter
from skilltrail.service.last_seen import LastSeen
from skilltrail.service.ports import Layout, PullResult, Receipt, Request, Store, Workspace

if TYPE_CHECKING:
    from skilltrail.domain.commands import AnyCommand

P = ParamSpec("P")
T = TypeVar("T")


class Options(TypedDict, total=False):
    """What every change accepts."""

    reason: str | None
    # True proposes, False writes directly, and None follows the `write_approval` setting.
    propose: bool | None
    # Proposes and approves in one commit.
    approve: bool
    # A person's word that a credential in the content is meant to be there.
    allow_secrets: bool
    # A pending proposal of the actor's own, for the change to go into.
    revises: str | None


class CommandFields(TypedDict):
    """Those options, as a command has them."""

    mode: Mode
    reason: str | None
    allow_secrets: bool
    revises: str | None


class Library:
    """One actor's store and folders: the first argument of the service's functions.

    Programs and interfaces have a SkillRepository instead.

    `as_found` brings nothing up to date on opening, so that damage can be examined. Where `store` is of
    the past, `present` is the live one.
    """

    def __init__(
        self,
        store: Store,
        workspace: Workspace,
        actor: Actor,
        *,
        write_approval: bool,
        approved_only: bool,
        as_found: bool = False,
        channel: str | None = None,
        present: Store | None = None,
    ) -> None:
        self.store = store
        self.present = present or store
        self.workspace = workspace
        self.actor = actor
        self._channel = self.choose_channel(channel) if channel else None
        self.write_approval = write_approval
        self._committer = Committer(store)
        self.bus = self._committer.bus
        self.seen = LastSeen(store.usage, actor)
        self.folders = FolderSync(self._committer, workspace, actor, gated=write_approval)
        self.discovery = Discovery(
            workspace, self.folders.plan, enabled=not approved_only, gated=write_approval
        )
        self.reporter = HoldingReporter(store, workspace, self.folders.plan, actor)
        # Told of each skill that a command through this library has changed.
        self.watchers: list[Callable[[SkillKey], None]] = []
        self._layout: Layout | None = None
        if as_found or store.is_read_only:
            return
        store.refresh()
        with self._in_passing():
            self.layout()
            self.folders.resume()
        store.on_pull(partial(_after_pull, self.folders, self.reporter))
        self.warn_if_empty(self.channel)

    def close(self) -> None:
        """Lets go of the store."""
        self.folders.backlog.stop()
        self.reporter.close()
        self.store.close()

    def acting_as(self, actor: Actor) -> Self:
        """The same library and bus, for another actor. A token's bearer keeps its name and limits."""
        other = copy.copy(self)
        other.actor = self.actor.acting_as(actor)
        if other.actor.authenticated and not self.actor.authenticated:
            other._channel = None  # A server's own setting is not its clients'.
        return other

    @property
    def channel(self) -> str | None:
        """The channel that is served here. None: the latest approved revisions."""
        return self.actor.channel or self._channel

    def choose_channel(self, name: str) -> str | None:
        """The channel that someone asks for by name. Raises if the actor's token is bound to another."""
        if name != LATEST:
            check_channel(name)
        if (bound := self.actor.channel) and name != bound:
            raise NotAllowedError(f"This token is bound to the channel {bound}, and cannot choose {name}.")
        return None if name == LATEST else name

    def warn_if_empty(self, channel: str | None) -> None:
        """A misspelt channel must not pass for an empty library."""
        skills = self.store.views.skills
        if channel and not skills.has_channel(channel):
            others = f"the channels in use are {', '.join(known)}" if (known := skills.channels()) else ""
            way_out = others or f"start it with `skilltrail promote NAME --to {channel}`"
            log.warning("No skill is promoted to the channel %s; %s.", channel, way_out)

    @property
    def is_past(self) -> bool:
        return self.present is not self.store

    @property
    def served(self) -> ServedSkills:
        return ServedSkills(self.views.skills, self.channel)

    @property
    def views(self) -> Views:
        self.store.refresh()
        return self.store.views

    @property
    def trail(self) -> AuditTrail:
        return trail_for(self.actor, self.views)

    def contents(self) -> Contents:
        return self.store.views.contents()

    def layout(self) -> Layout:
        """What is in reach from the working folder. Write paths that are new to it are taken up."""
        layout = self.workspace.layout()
        if layout is not self._layout and not self.store.is_read_only:
            self._layout = layout
            # A channel's readers have folders of their own: see `served_folder`.
            for scope, path in () if self.channel else layout.libraries.items():
                self.register_library(scope, path)
            self.adopt_folders()
        return layout

    def adopt_folders(self) -> None:
        """Takes up the synced folders that came here, or to a named folder, by a move or a copy."""
        with self._in_passing():
            self.folders.adopt(self.discovery.places_of_copies())

    def register_library(self, scope: str, path: str) -> None:
        """Makes a folder the write path of a scope."""
        with self._in_passing():
            self.folders.register(scope, path)

    def scopes(self) -> list[str]:
        """The scopes whose skills are in reach, the winner of a clash first."""
        return [*([self.actor.name] if self.actor.is_agent else []), *self.layout().libraries]

    def active(self, scope: str | None = None) -> list[SkillView]:
        """The approved skills that are served here, or that one scope serves, by name."""
        skills = self.served.all([scope] if scope else self.scopes())
        return [it for it in skills if not self.is_withheld(it.key)] if self.is_past else skills

    def suspended(self) -> list[SkillView]:
        return [skill for skill in self.views.skills.suspended() if self.in_reach(skill.scope)]

    def archived(self) -> list[SkillView]:
        return [skill for skill in self.views.skills.archived() if self.in_reach(skill.scope)]

    def find(self, name: str, *, prefer: str = "active") -> SkillView:
        """The skill with a history that a name means here, preferring one of the given status.

        `scope/name` picks a scope.
        """
        check_is_text(name)
        if "/" in name:
            skills = list(filter(None, [self.views.skills.get(self.key_meant(name))]))
            skills = [skill for skill in skills if not self.actor.is_agent or self.in_reach(skill.scope)]
        else:
            skills = self._candidates(stored_name(name), prefer)
        if not skills:
            raise NotFoundError(f"Skill {name[:80]!r} not found; {self._advice_on_missing(name)}.")
        return skills[0]

    def key_meant(self, text: str) -> SkillKey:
        """The key for a typed `SCOPE/NAME`, where `project` is the nearest. A bare name has no scope."""
        scope, name = SkillKey.parse(stored_name(text))
        if scope == "project":
            scope = next((it for it in self.layout().libraries if it.startswith(PROJECT_PREFIX)), scope)
        return SkillKey(scope, name)

    def in_channel(self, skill: SkillView, *, by_name: bool) -> SkillView:
        """A skill at the revision that the channel points at, suspended or not. Raises if there is none.

        `by_name` says that no scope was named, so that another's skill of that name may be the one served.
        """
        if not self.channel or skill.key.is_source:
            return skill
        skills = self.store.views.skills
        own = skills.in_channel(skill, self.channel) if skill.status == "active" else None
        if found := own or (by_name and ServedSkills(skills, self.channel).named(skill.name, self.scopes())):
            return found
        raise NotFoundError(f"Skill '{skill.name}' is not in the channel {self.channel}.")

    def readable(self, name: str) -> SkillView:
        """The skill that the actor gets by reading a name. Raises if there is none."""
        self.check_not_suspended(skill := self.find(name))
        return self.in_channel(skill, by_name="/" not in name)

    def is_withheld(self, key: SkillKey) -> bool:
        """Whether a suspension keeps a skill's text from the actor now, whatever time is being read."""
        return is_withheld(self.actor, self.present.views, key)

    def check_not_suspended(self, skill: SkillView) -> None:
        """Raises for a skill that is withheld, and for a namesake in a suspended one's place."""
        if may_read_suspended(self.actor):
            return
        names = ServedSkills(self.store.views.skills).suspended_names([skill.scope, *self.scopes()])
        if skill.name in names or self.is_withheld(skill.key):
            raise suspended_error(skill.name)

    def check_may_choose(self, key: SkillKey, revision: HistoryEntry) -> None:
        """Raises if the actor's token is bound to a channel that never served this revision of a skill."""
        if is_outside_channel(self.actor, self.store.views.audit, key, revision.digest):
            raise NotAllowedError(
                f"This token is bound to the channel {self.actor.channel}, "
                f"which has never served revision {revision.revision} of '{key.name}'."
            )

    def _advice_on_missing(self, name: str) -> str:
        proposals = self.views.proposals.all(stored_name(name))
        waits = "it is only proposed, so a reviewer must approve it first"
        if own := [it.id for it in proposals if it.proposer == self.actor.name]:
            return f"{waits}. To change your proposal, give {own[-1]} as `revises` (--revises)"
        may_know = not self.actor.is_agent and self.actor.may("review")
        return waits if proposals and may_know else "`skilltrail list` shows the skills here"

    def check_not_moved(self, skill: SkillView | None) -> None:
        """Raises NotFoundError, with the new name, for a name that a skill has left."""
        if skill and skill.status == "moved":
            if key := self.trail.moved_to(skill.key):
                raise NotFoundError(f"Skill '{skill.name}' was moved to '{key}'; use that.")
            raise NotFoundError(f"Skill '{skill.name}' was moved; `skilltrail log` says where to.")

    def folder_of(self, key: SkillKey) -> str | None:
        """Where a skill's files are, or would be, on this machine."""
        if path := self.layout().libraries.get(key.scope) or self.workspace.library_folder(key.scope):
            return os.path.join(path, key.name)
        roots = [
            root for root in self.folders.manifest.roots_of(key.scope) if root.kind in ("library", "source")
        ]
        return next((root.folder(key.name) for root in roots if self.workspace.owns(root)), None)

    def served_folder(self, scope: str) -> str:
        """Where the files that a scope serves here are. A channel's are written on first use."""
        if not self.channel:
            return os.path.dirname(self.folder_of(SkillKey(scope, "")) or "")
        if not self.store.is_read_only:
            with self._in_passing():
                self.folders.register_channel(self.channel, scope)
        return self.folders.plan.channel_folder(self.channel, scope)

    def check_folders(self) -> list[Notice]:
        """Saves what was edited on disk in the folders in reach, and writes what is missing there."""
        if self.store.is_read_only:
            return []
        self.store.refresh()
        self.adopt_folders()
        with self._in_passing():
            roots = [root for root in self.folders.manifest.roots() if self._is_near(root)]
            return self.folders.check(roots) + self.folders.propose_unknown(self._write_paths(roots))
        return []

    def check_folder_of(self, key: SkillKey) -> None:
        """The same for one skill."""
        if not self.store.is_read_only:
            with self._committer.log_folder_errors():
                self.folders.check_skill(key)

    def _write_paths(self, roots: list[RootFolder]) -> dict[str, str]:
        """By scope: those of these roots, and those of agents in reach that have no skill yet."""
        paths = {
            root.scopes[0]: root.path for root in roots if root.kind == "library" and self.folders.keeps(root)
        }
        agents = () if self.channel else self.workspace.agent_folders().items()
        return paths | {s: path for s, path in agents if path not in paths.values() and self.in_reach(s)}

    def ensure_views(self) -> None:
        """Makes the views if any is missing, as it may be in a store that was opened `as_found`."""
        if self.store.views.missing():
            self.store.rebuild_views()

    def rebuild(self) -> int:
        """Makes every view and folder anew, and clears the cache. Returns the number of events."""
        count = self.store.rebuild_views()
        self.store.views.forget_repair()
        self.layout()
        self.folders.manifest.advance(0)
        self.folders.catch_up()
        self.folders.check(self.folders.manifest.roots())
        self.folders.backlog.finish()
        self.scrub_erased()
        self.bus.flush()
        return count

    def fields_for(self, options: Options) -> CommandFields:
        """Refuses options that the actor may not use, before anything is recorded."""
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"A change has no option {min(unknown)!r}.")
        propose = options.get("propose")
        if propose is not None and not isinstance(propose, bool):
            raise InvalidInputError("propose must be True, False or None.")
        if propose is False and self.write_approval and self.actor.is_agent:
            raise NotAllowedError("An agent cannot skip the approval gate; leave out propose=False.")
        is_gated = self.write_approval if propose is None else propose
        mode: Mode = "approve" if options.get("approve") else "propose" if is_gated else "direct"
        return CommandFields(
            mode=mode,
            reason=options.get("reason"),
            allow_secrets=options.get("allow_secrets", False),
            revises=options.get("revises"),
        )

    def retry_after_sync(self, find: Callable[[], T]) -> T:
        """While a shared store is down, what this machine's copy lacks may well be there."""
        try:
            return find()
        except NotFoundError:
            self.store.sync_or_raise()
            return find()

    def execute(self, batch: Sequence[AnyCommand]) -> list[Outcome | SkillError]:
        """Submits a batch, and returns each command's outcome or refusal."""
        return self.submit(batch).results if batch else []

    def submit(self, batch: Sequence[AnyCommand], request: Request | None = None) -> Receipt:
        """Commits, brings the folders up to date, then publishes."""
        receipt = self._committer.commit(batch, self.actor, request)
        outcomes = (it for it in receipt.results if isinstance(it, Outcome) and it.status == "applied")
        applied = [key for outcome in outcomes for key in outcome.affected]
        with self._committer.log_folder_errors():
            if applied:
                self.folders.catch_up()
            for key in applied:
                for watcher in tuple(self.watchers):
                    watcher(key)
            if receipt.erased:
                self.scrub_erased()
        return receipt

    def run(self, command: AnyCommand) -> Outcome:
        """Submits one command, and raises if it is refused."""
        (result,) = self.execute([command])
        if isinstance(result, SkillError):
            raise result
        return result

    def warn(self, message: str) -> None:
        """Logs a fault that lasts, now and then."""
        self._committer.warn(message)

    def scrub_erased(self) -> None:
        """Clears every other place on this machine that may hold erased content."""
        self.folders.scrub_erased()

    @contextmanager
    def _in_passing(self) -> Iterator[None]:
        """Folder work that a reader does: it neither fails the read, nor waits long for the lock."""
        with self._committer.log_folder_errors(), short_lock_timeout():
            yield

    def _candidates(self, name: str, prefer: str) -> list[SkillView]:
        named = self.discovery.find_named(name)
        order = [*([source_key(named.skill.folder, name).scope] if named else []), *self.scopes()]

        # An agent means the skill that it is served, and a person also one that is yet to be promoted.
        channel = self.channel if self.actor.is_agent else None

        def rank(skill: SkillView) -> tuple[bool, bool, int]:
            place = order.index(skill.scope) if skill.scope in order else len(order)
            return skill.status != prefer, bool(channel) and channel not in skill.pointers, place

        skills = sorted(
            (skill for skill in self.views.skills.named(name) if self.in_reach(skill.scope)), key=rank
        )
        learned = [s for s in skills if s.scope.startswith(AGENT_PREFIX) and rank(s) == rank(skills[0])]
        if len(learned) > 1:
            raise ConflictError(f"Several agents have a '{name}'; name one like '{learned[0].key}'.")
        return skills

    def in_reach(self, scope: str) -> bool:
        """Whether the actor can name a scope's skills from here."""
        if scope in self.scopes():
            return True
        if scope.startswith(AGENT_PREFIX):
            return not self.actor.is_agent
        roots = self.folders.manifest.roots_of(scope)
        return self.discovery.enabled and any(root.kind == "source" for root in roots)

    def _is_near(self, root: RootFolder) -> bool:
        """All but the folders of other projects and, for an agent, those that serve other channels."""
        if root.kind not in ("library", "channel"):
            return True
        scope = root.scopes[0]
        is_served = not self.actor.is_agent or root.channel == self.channel
        return is_served and (scope in self.layout().libraries or self.in_reach(scope))


def optimistic(change: Callable[Concatenate[Library, P], T]) -> Callable[Concatenate[Library, P], T]:
    """Decorates a function that prepares one command and runs it: see `Store.optimistically`."""

    @wraps(change)
    def call(library: Library, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return library.store.optimistically(lambda: change(library, *args, **kwargs))

    return call


def _after_pull(folders: FolderSync, reporter: HoldingReporter, pulled: PullResult) -> None:
    folders.after_pull(pulled)
    reporter.note_pull()


class Facade(Protocol):
    """A SkillRepository, as far as the service knows it."""

    _library: Library


def takes_repository(
    function: Callable[Concatenate[Library, P], T],
) -> Callable[Concatenate[Library | Facade, P], T]:
    """Lets a program call a public function with its SkillRepository in place of the Library."""

    @wraps(function)
    def call(library: Library | Facade, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return function(library if isinstance(library, Library) else library._library, *args, **kwargs)

    return call
