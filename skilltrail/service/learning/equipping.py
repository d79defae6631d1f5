"""What an agent is equipped with: its declared tools, and the learned skills that they let it run."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from skilltrail.domain import commands
from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import ConflictError, InvalidInputError, NotAllowedError, NotFoundError
from skilltrail.domain.learning.toolbox import Toolbox, summarised
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.tree import digest_of
from skilltrail.logs import log
from skilltrail.projections.audit import Selection
from skilltrail.service.learning.candidacy import Approved, approved_skills, declared_toolbox, learned_in
from skilltrail.service.library import Library


def declare_tools(library: Library, agent: Actor, toolbox: Toolbox) -> None:
    """Replaces the agent's declaration. Saying the same again writes nothing."""
    text = summarised(toolbox).to_json()
    if digest_of(text.encode()) == library.views.settings.get("tools_declared", agent.name):
        return
    if redact_text(text) != text:
        raise InvalidInputError("The name of a tool or a permission looks like a secret; rename it.")
    library.run(commands.DeclareTools(scope=agent.name, tools=text))


def last_declared(library: Library, agent: Actor, names: Collection[str]) -> Toolbox:
    """The present declaration, plus the last word on any of `names` that was dropped from it."""
    present = declared_toolbox(library.views, agent.name)
    tools = dict(present.tools or {})
    if present.tools is not None and any(name not in tools for name in names):
        declarations = Selection(scope=agent.name, event="tools_declared")
        for entry in library.trail.entries(declarations, newest_first=True):
            with suppress(InvalidInputError):  # It was erased.
                older = Toolbox.from_json((entry.details or {})["value"]).tools or {}
                tools = {name: older[name] for name in names if name in older} | tools
    return present._replace(tools=tools)


def runnable_skills(library: Library, agent: Actor, at_hand: Collection[str]) -> list[Approved]:
    """The agent's learned skills that pass the checks with these tools. The others are logged."""
    toolbox = _toolbox(library, agent, at_hand)
    runnable: list[Approved] = []
    for approved in approved_skills(library.views, agent.name):
        skill = approved.skill
        taken = {*at_hand, *(other.skill.tool_name for other in runnable)}
        clash = f"The agent has a tool called {skill.tool_name} already" if skill.tool_name in taken else None
        if objection := skill.objection(toolbox) or clash:
            log.warning("%s, so the learned skill is not offered.", objection)
        else:
            runnable.append(approved)
    return runnable


def skill_to_run(library: Library, agent: Actor, name: str, at_hand: Collection[str]) -> Approved:
    """The revision in force now, checked again, since a tool can outlive an approval."""
    view = library.views.skills.get(SkillKey(agent.name, name))
    skill = view and view.status == "active" and learned_in(library.contents(), view.tree, name)
    if not view or not skill:
        raise NotFoundError(f"{name} is no longer a learned skill of this agent; use its other tools.")
    if objection := skill.objection(_toolbox(library, agent, at_hand)):
        raise NotAllowedError(f"{objection}; use its other tools.")
    return Approved(view, skill)


def share(library: Library, name: str, agent: Actor, *, reason: str | None = None) -> Outcome:
    """Always a proposal. Sharing again brings the later revisions, as importing again does."""
    view, views, contents = library.find(name), library.views, library.contents()
    skill = learned_in(contents, view.tree, view.name) if view.status == "active" else None
    if skill is None:
        raise InvalidInputError(f"{view.key} is not an active learned skill; only those are shared.")
    toolbox = declared_toolbox(views, agent.name)
    if toolbox.tools is None:
        raise ConflictError(f"Nobody has said what tools {agent.name} has; declare them, then share again.")
    if objection := skill.objection(toolbox):
        raise ConflictError(f"{objection}; mend that for {agent.name}, then share again.")
    there = views.skills.get(SkillKey(agent.name, view.name))
    if there and there.status == "active" and contents.text(there.source) != str(view.key):
        raise ConflictError(f"{agent.name} has a '{view.name}' of its own; archive that first.")
    command = commands.Import(
        scope=agent.name,
        name=view.name,
        files=contents.files(view.tree),
        source=str(view.key),
        reason=reason or f"Shared from {view.scope}.",
    )
    return library.run(command)


def _toolbox(library: Library, agent: Actor, at_hand: Collection[str]) -> Toolbox:
    declared = declared_toolbox(library.views, agent.name)
    return declared._replace(tools={name: declared.tool(name) for name in at_hand if declared.has(name)})
