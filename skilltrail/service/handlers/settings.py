"""Handlers of the commands that concern a whole library or scope, and pass no gate."""

from skilltrail.domain import commands, events
from skilltrail.domain.actors import USER_PREFIX, actor_meant, is_agent
from skilltrail.domain.clock import timestamp
from skilltrail.domain.errors import ConflictError, NotAllowedError
from skilltrail.domain.gate import Decision
from skilltrail.domain.names import check_name
from skilltrail.domain.policy import Policy
from skilltrail.service.handlers.unit_of_work import UnitOfWork


def set_policy(command: commands.SetPolicy, unit: UnitOfWork) -> Decision:
    """Replaces the policy, unless someone else has done so meanwhile."""
    current = unit.views.settings.get("policy_set") or ""
    if command.replaces not in (None, current):
        raise ConflictError("The policy was changed meanwhile; look at it, then try again.")
    policy = _with_owners_named_in_full(command.policy, unit)
    if current and policy == unit.gate.context.policy:
        return unit.record(command.type, None)
    # Without the newer rules, a policy is what older releases can read.
    unused = {rule for rule in ("owners", "checks") if not getattr(policy, rule)}
    digest = unit.gate.contents.add(policy.model_dump_json(exclude=unused).encode())
    return unit.record(command.type, events.PolicySet(value=digest))


def _with_owners_named_in_full(policy: Policy, unit: UnitOfWork) -> Policy:
    """An owner without a prefix is the known actor of that name, or else a user who is yet to come."""

    def is_known(name: str) -> bool:
        return name == unit.gate.actor.name or unit.views.audit.knows_actor(name)

    for pattern, owners in policy.owners.items():
        names = (it if ":" in it else actor_meant(it, is_known) or USER_PREFIX + it for it in owners)
        policy = policy.owned_by(pattern, names)
    return policy


def declare_tools(command: commands.DeclareTools, unit: UnitOfWork) -> Decision:
    """States an agent's tools."""
    from skilltrail.domain.learning.toolbox import Toolbox  # Learning is seldom in use.

    actor, contents = unit.gate.actor, unit.gate.contents
    if is_agent(actor.name) and actor.name != command.scope:
        raise NotAllowedError(f"{actor.name} can declare only its own tools.")
    tools = contents.add_text(command.tools)
    # Everyone's list of candidates reads each agent's tools, so one bad declaration would spoil it.
    Toolbox.from_json(contents.read(tools))
    is_same = tools == unit.views.settings.get("tools_declared", command.scope)
    return unit.record(command.type, None if is_same else events.ToolsDeclared(value=tools))


def track_sources(command: commands.TrackSources, unit: UnitOfWork) -> Decision:
    """Replaces a scope's sources, unless someone else has done so meanwhile."""
    current = unit.views.settings.get("sources_tracked", command.scope) or ""
    if command.replaces not in (None, current):
        raise ConflictError("The tracked sources were changed meanwhile; try again.")
    sources = unit.gate.contents.add_text(command.sources)
    return unit.record(command.type, None if sources == current else events.SourcesTracked(value=sources))


def record_publication(command: commands.RecordPublication, unit: UnitOfWork) -> Decision:
    """Notes where a scope was published, so that anyone's purge can name that repository."""
    if command.through > unit.views.position():
        raise ConflictError(f"The history has no event {command.through}, so it cannot have been published.")
    repository = unit.gate.contents.add_text(command.repository)
    return unit.record(command.type, events.Published(repository=repository, through=command.through))


def import_entry(command: commands.ImportEntry, unit: UnitOfWork) -> Decision:
    """Keeps a line of another tool's audit log."""
    check_name(command.name)
    entry = events.EntryImported(
        event=command.event, occurred_at=timestamp(command.occurred_at), id=command.id, action=command.action
    )
    return unit.record(command.type, entry)


def purge(command: commands.Purge, unit: UnitOfWork) -> Decision:
    """Erases blobs. What is served, a pending proposal and the policy in force must stay whole."""
    views = unit.views
    users = [
        *((f"the active skill '{it.name}'", it.tree) for it in views.skills.all() if it.status == "active"),
        *(
            (f"'{it.name}' in the channel {channel}", pointer.tree)
            for it in views.skills.all()
            for channel, pointer in (it.pointers.items() if it.status in ("active", "archived") else ())
        ),
        *((f"the pending proposal {it.id}", it.tree) for it in views.proposals.all()),
    ]
    for user, tree in users:
        if not views.contents().reachable([tree]).isdisjoint(command.digests):
            raise ConflictError(f"That content is part of {user}; change, archive or reject that first.")
    if views.settings.get("policy_set") in command.digests:
        raise ConflictError("That content is the policy in force; set another policy first.")
    return unit.record(command.type, events.Purged(erased=tuple(sorted(set(command.digests)))))
