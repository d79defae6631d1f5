"""An agent's candidates: lists them for a reviewer, and brings them into line with what is mined."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import orjson

from skilltrail import domain
from skilltrail.domain.actors import Actor
from skilltrail.domain.defaults import MIN_RUNS
from skilltrail.domain.errors import ConflictError, InvalidInputError, SkillError
from skilltrail.domain.learning.candidate import Candidate
from skilltrail.domain.learning.patterns import Pattern, mine, mostly_fails, plan_queue
from skilltrail.domain.learning.runs import Steps
from skilltrail.domain.learning.skills import Draft, LearnedSkill, plain_draft, skill_name, tool_name
from skilltrail.domain.learning.tallies import NO_EVIDENCE, Evidence
from skilltrail.domain.learning.toolbox import Tool, Toolbox
from skilltrail.projections.entries import Selection
from skilltrail.projections.proposals import ProposalView
from skilltrail.projections.tallies import Tallies
from skilltrail.service.learning.learned_skills import (
    approved_skills,
    declared_toolbox,
    learned_in,
    pending_candidates,
    refused_patterns,
)
from skilltrail.service.library import Library

if TYPE_CHECKING:
    from skilltrail.domain.commands import AnyCommand

# Looking after skills is no habit to make a skill of. A harness puts the MCP server's name before these.
_OWN_TOOLS = ("skill_manage", "skills_list", "skill_view", "skill_search")


class DraftRequest(NamedTuple):
    """What a draft is made from. It holds no input of any call."""

    steps: Steps
    tools: tuple[Tool, ...]
    tasks: tuple[str, ...]


# Gives None where it has no draft, and never raises.
Author = Callable[[Sequence[DraftRequest]], Sequence[Draft | None]]


def learn(library: Library, agent: Actor, author: Author | None = None, min_runs: int = MIN_RUNS) -> None:
    """Proposes what recurs in the agent's runs, and supersedes the candidates that are outdone."""
    if not isinstance(min_runs, int):
        raise InvalidInputError("The runs in which a pattern must occur are a whole number, such as 3.")
    batch = _Proposer(library, agent.name).commands(author, min_runs)
    for result in speaking_for(library, agent).execute(batch):
        # A conflict means that another process got there first.
        if isinstance(result, SkillError) and not isinstance(result, ConflictError):
            raise result


def speaking_for(library: Library, agent: Actor) -> Library:
    """The library in the agent's name, unless a token says who is asking."""
    return library if library.actor.authenticated else library.acting_as(agent)


class _Proposer:
    def __init__(self, library: Library, scope: str) -> None:
        self._library = library
        self._scope = scope
        self._tallies = current_tallies(library)
        self._pending = {one.skill.steps: one for one in list_candidates(library, scope)}
        self._toolbox = declared_toolbox(library.views, scope)
        self._approved = approved_skills(library.views, scope)

    def commands(self, author: Author | None, min_runs: int) -> list[AnyCommand]:
        failing = [steps for steps, it in self._pending.items() if mostly_fails(it.evidence)]
        plan = plan_queue([it for it in self._pending if it not in failing], self._mine(min_runs))
        reasons = dict.fromkeys(plan.supersede, "Other candidates save more calls.")
        reasons |= dict.fromkeys(failing, "Most of the runs with these steps have failed.")
        outdone = [self._pending[steps] for steps in reasons]
        batch: list[AnyCommand] = [
            domain.commands.Supersede(id=it.id, reason=reasons[it.skill.steps]) for it in outdone
        ]
        for candidate in self._pending.values():
            if candidate not in outdone:
                batch += self._renewal(candidate)
        freed = {candidate.skill.name for candidate in outdone}
        return [*batch, *self._proposals(plan.propose, author, freed)] if plan.propose else batch

    def _proposals(
        self, patterns: list[Pattern], author: Author | None, freed: set[str]
    ) -> Iterator[AnyCommand]:
        drafts = author(list(map(self._draft_request, patterns))) if author else [None] * len(patterns)
        taken = self._names_in_use() - freed
        for (steps, evidence), drafted in zip(patterns, drafts, strict=True):
            wanted, description, prompt = drafted or plain_draft(steps)
            name, permissions = skill_name(wanted, taken), self._toolbox.permissions_for(steps)
            taken.add(name)
            yield self._proposal(LearnedSkill(name, description, prompt, steps, permissions), evidence)

    def _mine(self, min_runs: int) -> list[Pattern]:
        library, learned = self._library, {skill.tool_name for skill in self._approved}
        self._tallies.mark_mined(self._scope)
        mined = mine(
            self._tallies.of(self._scope),
            approved=[skill.steps for skill in self._approved],
            rejected=refused_patterns(library.views, self._scope),
            pending=list(self._pending),
            min_runs=min_runs,
            usable=lambda tool: (
                tool not in learned and not tool.endswith(_OWN_TOOLS) and _may_use(self._toolbox, tool)
            ),
        )
        self._tallies.set_weakest(self._scope, min((one.evidence.runs for one in mined), default=0))
        return mined

    def _renewal(self, candidate: Candidate) -> list[AnyCommand]:
        """A candidate is proposed anew when its tools' permissions change, since SKILL.md states them."""
        skill = candidate.skill._replace(permissions=candidate.required_permissions)
        if skill == candidate.skill or skill.objection(self._toolbox):
            return []
        withdrawal = domain.commands.Supersede(
            id=candidate.id, reason="Its tools need other permissions now."
        )
        return [withdrawal, self._proposal(skill, candidate.evidence)]

    def _draft_request(self, pattern: Pattern) -> DraftRequest:
        runs = (self._tallies.run(self._scope, run_id) for run_id in pattern.evidence.samples)
        tools = tuple(map(self._toolbox.tool, dict.fromkeys(pattern.steps)))
        return DraftRequest(pattern.steps, tools, tuple(run.task for run in runs if run and run.task))

    def _names_in_use(self) -> set[str]:
        """A learned skill must hide neither another skill nor one of its agent's tools."""
        views = self._library.views
        scopes = {self._scope, *self._library.layout().libraries}
        keys = [view.key for view in views.skills.all()] + [view.key for view in views.proposals.all()]
        skills = (key.name for key in keys if key.scope in scopes)
        names = (*skills, *_OWN_TOOLS, *(self._toolbox.tools or ()))
        return {tool_name(name).replace("_", "-") for name in names}

    def _proposal(self, skill: LearnedSkill, evidence: Evidence) -> AnyCommand:
        return domain.commands.Create(
            scope=self._scope,
            name=skill.name,
            content=skill.document(),
            candidate=encode_evidence(evidence),
            # The evidence grows while the candidate waits, so no count stands in a text that cannot.
            reason="Learned from calls that recur in the agent's runs.",
        )


def _may_use(toolbox: Toolbox, tool: str) -> bool:
    granted = toolbox.granted
    return toolbox.has(tool) and (granted is None or set(toolbox.permissions_for([tool])) <= set(granted))


def list_candidates(library: Library, scope: str | None = None) -> list[Candidate]:
    """The pending candidates, the one that would have saved most calls first."""
    tallies = current_tallies(library)
    found = (candidate_of(library, tallies, view) for view in pending_candidates(library.views, scope))
    return sorted(filter(None, found), key=lambda one: (-one.evidence.calls_saved, one.skill.steps))


def current_tallies(library: Library) -> Tallies:
    """The tallies, having taken in every observed run."""
    tallies = Tallies(library.store.usage)
    tallies.catch_up()
    return tallies


def candidate_of(library: Library, tallies: Tallies, view: ProposalView) -> Candidate | None:
    """The learned skill in a proposal, with the evidence for it."""
    skill = learned_in(library.contents(), view.tree, view.name)
    if skill is None:
        return None
    known = [tallies.evidence(view.scope, skill.steps) or NO_EVIDENCE]
    # A pruned log may know of fewer runs than the proposal did, but those were runs of its first steps.
    (proposed,) = library.store.views.audit.entries(Selection(id=view.id), limit=1)
    first = learned_in(library.contents(), str(proposed.digest), view.name)
    if first and first.steps == skill.steps:
        known.append(_first_evidence(library, view))
    evidence = max(known, key=lambda evidence: evidence.runs)
    return Candidate(view.id, view.scope, skill, declared_toolbox(library.store.views, view.scope), evidence)


def encode_evidence(evidence: Evidence) -> str:
    """What the history keeps beside a candidate's SKILL.md."""
    return orjson.dumps(evidence._asdict()).decode()


def _first_evidence(library: Library, view: ProposalView) -> Evidence:
    try:
        fields = orjson.loads(library.contents().text(view.candidate) or "")
        counts = int(fields["runs"]), int(fields["successes"]), int(fields["calls_saved"])
        if not all(0 <= count < 2**53 for count in counts):
            return NO_EVIDENCE  # A client of a server can send anything.
        return Evidence(*counts, tuple(map(str, fields["samples"])))
    except (ValueError, KeyError, TypeError):
        return NO_EVIDENCE  # The skill was shared, or its evidence erased.
