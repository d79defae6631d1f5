"""SkillManager: the skills of one agent or person, in process."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING, Self

from skilltrail.adapters.agents.auditing import AuditingManager
from skilltrail.adapters.agents.changing import ChangingManager
from skilltrail.adapters.agents.learning import LearningManager
from skilltrail.domain.defaults import AUTO_PROPOSE_THRESHOLD
from skilltrail.repository import SkillRepository
from skilltrail.service.discovery import PathLike
from skilltrail.service.serving.prompting import DEFAULT_BUDGET

if TYPE_CHECKING:
    from pydantic_ai.models import Model


class SkillManager(ChangingManager, AuditingManager, LearningManager):
    """A thin layer over `SkillRepository` that answers with dictionaries, and never raises for bad input.

    Approved skills are there from the start; `discover` adds source skills unless `approved_only` is set.
    """

    def __init__(
        self,
        enforcement_level: str | Enum | None = None,
        write_approval: bool | None = None,
        *,
        actor: str | None = None,
        home: PathLike | None = None,
        store: str | None = None,
        approved_only: bool = False,
        learning: bool = False,
        prompt_budget: int | None = DEFAULT_BUDGET,
        auto_propose_threshold: int = AUTO_PROPOSE_THRESHOLD,
        learning_model: Model | str | None = None,
    ) -> None:
        if isinstance(enforcement_level, bool):
            raise TypeError("The first argument is enforcement_level; name write_approval to set that.")
        super().__init__(
            SkillRepository(write_approval, actor=actor, home=home, store=store, approved_only=approved_only)
        )
        self.prompt_budget = prompt_budget
        self.set_capabilities(enforcement=enforcement_level)
        self.learning = learning
        self.auto_propose_threshold = auto_propose_threshold
        self.learning_model = learning_model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._finish_drafting()
        self.repository.close()
