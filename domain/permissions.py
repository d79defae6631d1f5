"""Which commands a token's role may send, whichever way they reach the history."""

from __future__ import annotations

from skilltrail.domain import commands
from skilltrail.domain.actors import AGENT_PREFIX, Actor, is_agent
from skilltrail.domain.errors import InvalidInputError, NotAllowedError
from skilltrail.domain.roles import Role, check_role
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.secrets.redaction import redact_text


def check_command(actor: Actor, command: commands.AnyCommand) -> None:
    check_role(actor, _least_role(command), command.type.replace("_", " "))


def check_scope(actor: Actor, key: SkillKey) -> None:
    # A scope is kept in the event itself, where no purge reaches it.
    if key.scope.startswith(AGENT_PREFIX) and redact_text(key.scope) != key.scope:
        raise InvalidInputError("That agent's name holds a secret; give the agent a plain name.")
    if not actor.authenticated:
        return
    if key.is_source:
        raise NotAllowedError("A server keeps no history of source folders; import the skill first.")
    if is_agent(actor.name) and key.scope.startswith(AGENT_PREFIX) and key.scope != actor.name:
        raise NotAllowedError(
            f"{actor.name} cannot change what belongs to {key.scope}; use that agent's token."
        )


def _least_role(command: commands.AnyCommand) -> Role:
    if isinstance(command, commands.AnyChange) and command.after:
        return "reviewer"  # Building on a proposal shows its text, which may be someone else's.
    if isinstance(command, commands.AnyChange | commands.Supersede | commands.DeclareTools):
        return "agent"
    if isinstance(command, commands.AnyVerdict | commands.ImportEntry):
        return "reviewer"
    return "admin"
