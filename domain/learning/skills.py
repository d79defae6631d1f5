"""A learned skill is an ordinary SKILL.md, so all that the executor needs follows its revisions."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.learning.drafts import show_tool, tool_name
from skilltrail.domain.learning.runs import Steps
from skilltrail.domain.learning.toolbox import UNKNOWN_PERMISSION, Toolbox
from skilltrail.domain.text.compose import new_document
from skilltrail.domain.text.document import read_document

STEPS_KEY = "learned-steps"
PERMISSIONS_KEY = "learned-permissions"


class LearnedSkill(NamedTuple):
    """`prompt` is the body of SKILL.md. `permissions` are the most that its reviewer allows it."""

    name: str
    description: str
    prompt: str
    steps: Steps
    permissions: tuple[str, ...]

    @property
    def tool_name(self) -> str:
        return tool_name(self.name)

    @property
    def constituents(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.steps))

    def document(self) -> str:
        """The text of its SKILL.md."""
        # Neither shown tool names nor permissions can hold a quote or a backslash.
        values = {
            STEPS_KEY: " ".join(map(show_tool, self.steps)),
            PERMISSIONS_KEY: " ".join(self.permissions),
        }
        metadata = "".join(f'  {key}: "{_without_rules(value)}"\n' for key, value in values.items())
        heading = new_document(self.name, "-", description=self.description).decode().rpartition("---\n")[0]
        return f"{heading}metadata:\n{metadata}---\n\n{self.prompt.strip()}\n"

    def objection(self, toolbox: Toolbox) -> str | None:
        """Why an agent with these tools may not have this skill, or None."""
        if gone := [show_tool(name) for name in self.constituents if not toolbox.has(name)]:
            return f"{self.name} needs {', '.join(gone)}, which the agent does not have now"
        needed = set(toolbox.permissions_for(self.constituents))
        if toolbox.granted is not None and (missing := sorted(needed - set(toolbox.granted))):
            return f"{self.name} needs the permission {', '.join(missing)}, which the agent is not granted"
        if UNKNOWN_PERMISSION not in self.permissions and (more := sorted(needed - set(self.permissions))):
            return f"The tools of {self.name} now need {', '.join(more)}, which its {PERMISSIONS_KEY} lacks"
        return None


@lru_cache(maxsize=1024)
def read_learned(content: bytes, name: str) -> LearnedSkill | None:
    """None for any other SKILL.md."""
    try:
        document = read_document(content, name)
    except InvalidInputError:
        return None
    metadata = document.fields.get("metadata")
    if not isinstance(metadata, dict) or not (steps := _words(metadata.get(STEPS_KEY))):
        return None
    permissions = _words(metadata.get(PERMISSIONS_KEY))
    return LearnedSkill(name, document.description, document.body, steps, permissions)


def _without_rules(text: str) -> str:
    """The reference parser ends the frontmatter at three hyphens anywhere."""
    return text.replace("---", "--%2D")


def _words(value: object) -> tuple[str, ...]:
    return tuple(map(unquote, value.split())) if isinstance(value, str) else ()
