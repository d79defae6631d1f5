"""Learning: the calls of the loop from observed runs to learned skills."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from skilltrail import domain, service
from skilltrail.domain.actors import Actor, is_agent
from skilltrail.domain.defaults import MIN_RUNS, UNUSED_DAYS
from skilltrail.domain.errors import ConflictError, InvalidInputError, NotAllowedError, NotFoundError
from skilltrail.domain.learning.candidate import Candidate
from skilltrail.domain.learning.runs import Run
from skilltrail.domain.learning.skills import LearnedSkill
from skilltrail.domain.learning.toolbox import Toolbox, summarised, toolbox_of
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.text.compose import edited_document
from skilltrail.domain.text.document import opens_frontmatter
from skilltrail.domain.tree import DOCUMENT, digest_of
from skilltrail.logs import log
from skilltrail.projections.entries import Selection
from skilltrail.projections.skills import SkillView
from skilltrail.projections.tallies import Tallies
from skilltrail.service.learning import proposer
from skilltrail.service.learning.learned_skills import declared_toolbox, learned_in
from skilltrail.service.learning.observer import Observer
from skilltrail.service.learning.proposer import candidate_of, current_tallies, list_candidates
from skilltrail.service.library import Library
from skilltrail.service.previews import note_shown, pending
from skilltrail.service.tracing import record_outcome, record_use

if TYPE_CHECKING:
    # Imported when a method first needs them: see `lazy.py`.
    import skilltrail.domain.commands
    import skilltrail.service.learning.curator
    import skilltrail.service.review.decisions  # noqa: F401


class LearnedUse(NamedTuple):
    """A use of a learned skill that has been recorded, and waits for its outcome."""

    skill: LearnedSkill
    # Those of its tools that a person must confirm.
    needs_confirmation: set[str]
    # Records whether it succeeded, and how long it took.
    finish: Callable[[bool], None]


class Learning:
    """Observes agents' runs, proposes candidates from them, and says which learned skills may run."""

    def __init__(self, library: Library) -> None:
        self._library = library

    @cached_property
    def observer(self) -> Observer:
        """Checks runs and records them."""
        return Observer(self._library)

    def observed_agents(self) -> list[str]:
        """The agents of which a run was observed."""
        return current_tallies(self._library).agents()

    def learn(self, agent: Actor, author: proposer.Author | None = None, min_runs: int = MIN_RUNS) -> None:
        """Proposes what recurs in `min_runs` of the agent's runs. With no `author`, drafts are plain."""
        proposer.learn(self._library, agent, author, min_runs)

    def candidates(self, agent: Actor | None = None) -> list[Candidate]:
        """The pending candidates, best first. They count as shown, so a decision holds only for these."""
        listed = list_candidates(self._library, agent.name if agent else None)
        ids = {candidate.id for candidate in listed}
        for proposal in pending(self._library) if ids else ():
            if proposal.id in ids:
                note_shown(self._library, proposal)
        return listed

    def candidate(self, proposal_id: str) -> Candidate | None:
        """The new learned skill that a proposal gives an agent, a shared one too."""
        view = self._library.views.proposals.get(proposal_id)
        if view is None or view.base or not is_agent(view.scope):
            return None
        return candidate_of(self._library, current_tallies(self._library), view)

    def sample_runs(self, candidate: Candidate) -> list[Run]:
        """Some of the runs that a candidate was mined from."""
        tallies = Tallies(self._library.store.usage)
        return [run for run_id in candidate.evidence.samples if (run := tallies.run(candidate.scope, run_id))]

    def approve_with_prompt(self, proposal: str, prompt: str, *, reason: str | None = None) -> Outcome:
        """Amends a candidate's prompt and approves it. If nobody may approve their own words, it waits."""
        library = self._library
        view = library.views.proposals.find(proposal)
        if self.candidate(view.id) is None:
            raise InvalidInputError(
                f"{view.id} is not a candidate, so it has no prompt; approve it as it is."
            )
        if not isinstance(prompt, str) or opens_frontmatter(prompt):
            raise InvalidInputError("Give the prompt as text, without frontmatter.")
        files = {DOCUMENT: edited_document(library.contents().document(view.tree), prompt)}
        command = domain.commands.Amend(id=proposal, files=files, reason=reason)
        return service.review.decisions.amend_and_approve(library, command)

    def curate(self, *, unused_days: float = UNUSED_DAYS) -> list[service.learning.curator.Suggestion]:
        """Proposes rolling back what does worse, and archiving what goes unused."""
        return service.learning.curator.curate(self._library, unused_days)

    def declare_tools(self, agent: Actor, tools: object, granted: object = None) -> None:
        """Replaces the agent's declaration. Saying the same again writes nothing."""
        text = summarised(toolbox_of(tools, granted)).to_json()
        if digest_of(text.encode()) == self._library.views.settings.get("tools_declared", agent.name):
            return
        if redact_text(text) != text:
            raise InvalidInputError("The name of a tool or a permission looks like a secret; rename it.")
        self._library.run(domain.commands.DeclareTools(scope=agent.name, tools=text))

    def last_declared(self, agent: Actor, names: Collection[str]) -> Toolbox:
        """The present declaration, plus the last word on any of `names` that was dropped from it."""
        present = declared_toolbox(self._library.views, agent.name)
        tools = dict(present.tools or {})
        if present.tools is not None and any(name not in tools for name in names):
            declarations = Selection(scope=agent.name, event="tools_declared")
            for entry in self._library.trail.entries(declarations, newest_first=True):
                with suppress(InvalidInputError):  # It was erased.
                    older = Toolbox.from_json(entry.detail("value")).tools or {}
                    tools = {name: older[name] for name in names if name in older} | tools
        return present._replace(tools=tools)

    def runnable_skills(self, agent: Actor, at_hand: Collection[str]) -> dict[str, LearnedSkill]:
        """By tool name, the agent's learned skills that may run with these tools. The others are logged."""
        toolbox, runnable = self._toolbox(agent, at_hand), dict[str, LearnedSkill]()
        contents = self._library.contents()
        for skill in filter(None, (learned_in(contents, it.tree, it.name) for it in self._served(agent))):
            name = skill.tool_name
            clash = f"The agent has a tool called {name} already" if name in {*at_hand, *runnable} else None
            if objection := skill.objection(toolbox) or clash:
                log.warning("%s, so the learned skill is not offered.", objection)
            else:
                runnable[name] = skill
        return runnable

    def start_use(self, agent: Actor, name: str, at_hand: Collection[str], run_id: str | None) -> LearnedUse:
        """Records a use of the revision in force, checked again, since a tool can outlive an approval."""
        library = proposer.speaking_for(self._library, agent)
        view = next((it for it in self._served(agent) if it.name == name), None)
        skill = view and learned_in(library.contents(), view.tree, name)
        if not view or not skill:
            raise NotFoundError(f"{name} is no longer a learned skill of this agent; use its other tools.")
        toolbox = self._toolbox(agent, at_hand)
        if objection := skill.objection(toolbox):
            raise NotAllowedError(f"{objection}; use its other tools.")
        use = record_use(library, view.key, view.revision, view.tree, run_id=run_id, timed=True)
        started = time.perf_counter()

        def finish(succeeded: bool) -> None:
            duration_ms = (time.perf_counter() - started) * 1000
            record_outcome(library, use, succeeded=succeeded, duration_ms=duration_ms)

        asking = {tool for tool in skill.constituents if toolbox.tool(tool).needs_confirmation}
        return LearnedUse(skill, asking, finish)

    def share(self, name: str, agent: Actor, *, reason: str | None = None) -> Outcome:
        """Proposes that another agent get a learned skill. Sharing again brings the later revisions."""
        library = self._library
        view, views, contents = library.find(name), library.views, library.contents()
        skill = learned_in(contents, view.tree, view.name) if view.status == "active" else None
        if skill is None:
            raise InvalidInputError(f"{view.key} is not an active learned skill; only those are shared.")
        if view.suspended:
            raise ConflictError(f"{view.key} is suspended; resume it before it is shared.")
        toolbox = declared_toolbox(views, agent.name)
        if toolbox.tools is None:
            raise ConflictError(
                f"Nobody has said what tools {agent.name} has; declare them, then share again."
            )
        if objection := skill.objection(toolbox):
            raise ConflictError(f"{objection}; mend that for {agent.name}, then share again.")
        there = views.skills.get(SkillKey(agent.name, view.name))
        if there and there.status == "active" and contents.text(there.source) != str(view.key):
            raise ConflictError(f"{agent.name} has a '{view.name}' of its own; archive that first.")
        command = domain.commands.Import(
            scope=agent.name,
            name=view.name,
            files=contents.files(view.tree),
            source=str(view.key),
            reason=reason or f"Shared from {view.scope}.",
        )
        return library.run(command)

    def _served(self, agent: Actor) -> list[SkillView]:
        served = self._library.served
        suspended = served.suspended_names(self._library.scopes())
        return [skill for skill in served.all([agent.name]) if skill.name not in suspended]

    def _toolbox(self, agent: Actor, at_hand: Collection[str]) -> Toolbox:
        declared = declared_toolbox(self._library.views, agent.name)
        return declared._replace(tools={name: declared.tool(name) for name in at_hand if declared.has(name)})
