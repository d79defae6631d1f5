"""What is known about one skill, shaped like PraisonAI's `SkillProperties`."""

from __future__ import annotations

from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from skilltrail.adapters.agents.answers import logging_failure, or_else
from skilltrail.domain.errors import NO_ACCESS, SkillError
from skilltrail.domain.text.document import read_document
from skilltrail.domain.traits import decode_traits, is_true, texts_of

if TYPE_CHECKING:
    from skilltrail.repository import SkillRepository
    from skilltrail.types import Catalog, HistoryEntry, Listing

# The fields of the frontmatter that are attributes too, as `to_dict` spells them.
_FIELDS = ("license", "compatibility", "allowed-tools", "when_to_use", "argument-hint")
_FIELDS_FOR_HARNESSES = ("model", "effort", "context", "agent", "hooks", "paths", "shell")
_ATTRIBUTES = {key.replace("-", "_"): key for key in (*_FIELDS, *_FIELDS_FOR_HARNESSES)}


class SkillRequirements(NamedTuple):
    """What a skill needs, and what it is a fallback for. False if it names nothing."""

    tools: list[str]
    servers: list[str]
    env_vars: list[str]
    fallback_for_tools: list[str]
    fallback_for_servers: list[str]

    def __bool__(self) -> bool:
        return any(self)

    def is_empty(self) -> bool:
        """Whether the skill names nothing."""
        return not self


class SkillProperties:
    """A skill's frontmatter, and what the usage log and the history say of it."""

    def __init__(self, listing: Listing, catalog: Catalog, repository: SkillRepository) -> None:
        self.name = listing.name
        self.description = listing.description
        self._listing = listing
        self._catalog = catalog
        self._repository = repository

    def __getattr__(self, name: str) -> Any:
        """A known field, spelt with hyphens or underscores. None if the skill does not set it."""
        if name not in _ATTRIBUTES:
            raise AttributeError(f"A skill's properties have no {name!r}; look in `fields`.")
        return self.fields.get(name.replace("_", "-"), self.fields.get(name))

    def to_dict(self) -> dict[str, Any]:
        """The properties that are set, under their names in a frontmatter. The caller's own copy."""
        values = {
            **{key: getattr(self, attribute) for attribute, key in _ATTRIBUTES.items()},
            "metadata": self.metadata,
            "disable-model-invocation": self.disable_model_invocation,
            "agent-created": self.agent_created,
            "created-at": self.created_at,
            "use-count": self.use_count,
            "last-used": self.last_used,
            "patch-count": self.patch_count,
        }
        stated = {key: deepcopy(value) for key, value in values.items() if value}
        for_models_only = {} if self.user_invocable else {"user-invocable": False}
        return {"name": self.name, "description": self.description, **stated, **for_models_only}

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The whole frontmatter. Every scalar is the text that was typed."""
        with suppress(SkillError):
            return read_document(self._catalog.read(self._listing).content, self.name).fields
        return {}

    @property
    def path(self) -> Path:
        return Path(self._catalog.folder_of(self._listing))

    @property
    def metadata(self) -> dict[str, Any]:
        metadata = self.fields.get("metadata")
        return metadata if isinstance(metadata, dict) else {}

    @property
    def requirements(self) -> SkillRequirements:
        traits = decode_traits(self._listing.traits)
        needs = traits.requires_tools, traits.requires_servers, traits.requires_env
        return SkillRequirements(*map(list, (*needs, traits.fallback_for_tools, traits.fallback_for_servers)))

    @property
    def disable_model_invocation(self) -> bool:
        return decode_traits(self._listing.traits).hidden

    @property
    def user_invocable(self) -> bool:
        return is_true(self.fields.get("user-invocable", True))

    @property
    def agent_created(self) -> bool:
        """What the frontmatter says, or else whether the skill was created here, as opposed to imported."""
        if stated := self._stated("agent_created"):
            return is_true(stated)
        return self._first_revision is not None and self._first_revision.action == "create"

    @property
    def created_at(self) -> str | None:
        """What the frontmatter says, or else the time of the first revision."""
        return self._stated("created_at") or (self._first_revision and self._first_revision.timestamp) or None

    @property
    def idle_days(self) -> float | None:
        """The days since the last use, or since the skill was created. None if neither is known."""
        with suppress(ValueError):
            since = datetime.fromisoformat(
                self.last_used or self._stated("last_used") or self.created_at or ""
            )
            return (datetime.now(UTC) - since.replace(tzinfo=since.tzinfo or UTC)) / timedelta(days=1)
        return None

    @property
    @or_else(int, "The uses cannot be counted.")
    def use_count(self) -> int:
        return self._catalog.usage(self._listing).counts.use_count

    @property
    def last_used(self) -> str | None:
        with logging_failure("The uses cannot be counted.", *NO_ACCESS):
            return self._catalog.usage(self._listing).counts.last_used
        return None

    @property
    @or_else(int, "The patches cannot be counted.")
    def patch_count(self) -> int:
        return self._catalog.patch_count(self._listing.key)

    def _stated(self, key: str) -> str | None:
        return next(iter(texts_of(self.fields, key)), None)

    @cached_property
    def _first_revision(self) -> HistoryEntry | None:
        """None for a source skill, whose beginning the history did not see."""
        if self._listing.approved:
            with logging_failure("The skill's history cannot be read.", *NO_ACCESS):
                return next(iter(self._repository.trail.revisions(self._listing.key)), None)
        return None
