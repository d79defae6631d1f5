"""The learning side of a manager. Each method imports what it needs, so unused learning costs nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from skilltrail.adapters.agents.reading import ReadingManager

if TYPE_CHECKING:
    from pydantic_ai.models import Model


class LearningManager(ReadingManager):
    # Whether integrations observe the agent's runs.
    learning = False
    auto_propose_threshold = 5
    # Drafts candidates. None: SKILLTRAIL_MODEL, if that is set.
    learning_model: Model | str | None = None
