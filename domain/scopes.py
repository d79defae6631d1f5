"""Where a skill belongs: the user's library, a project, a source folder, or one agent."""

from __future__ import annotations

import re
from typing import NamedTuple

from skilltrail.domain.actors import AGENT_PREFIX

USER = "user"
PROJECT_PREFIX = "project:"
SOURCE_PREFIX = "source:"
# An agent's scope is its actor name.
SCOPE_PATTERN = rf"^(?:{USER}|(?:{PROJECT_PREFIX}|{SOURCE_PREFIX})[0-9a-f]{{16}}|{AGENT_PREFIX}.{{1,122}})$"


class SkillKey(NamedTuple):
    """What identifies a skill, and its stream of events."""

    scope: str
    name: str

    def __str__(self) -> str:
        return f"{self.scope}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> SkillKey:
        """The key written as `SCOPE/NAME`."""
        scope, _, name = text.rpartition("/")
        return cls(scope, name)

    @property
    def is_source(self) -> bool:
        return self.scope.startswith(SOURCE_PREFIX)

    @property
    def is_shared(self) -> bool:
        """Whether it is the user's or a project's."""
        return bool(re.fullmatch(rf"{USER}|{PROJECT_PREFIX}[0-9a-f]{{16}}", self.scope))


# Events about the whole library, such as a purge, are kept under this key.
LIBRARY = SkillKey("", "")
