"""Drafting candidates with the chosen model. Importing this needs no extra."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from skilltrail.adapters.agents.answers import log_failure
from skilltrail.adapters.event_loop import wait_for
from skilltrail.adapters.extras import needs_extra
from skilltrail.adapters.model_choice import chosen_model
from skilltrail.domain.learning.skills import Draft

if TYPE_CHECKING:
    from pydantic_ai.models import Model

    from skilltrail.types import Author, DraftRequest


def author_for(given: Model | str | None) -> Author | None:
    """What drafts candidates with the chosen model. None if there is no model."""
    model = chosen_model(given)
    if model is None:
        return None

    def draft(requests: Sequence[DraftRequest]) -> Sequence[Draft | None]:
        try:
            with needs_extra("llm"):
                from skilltrail.adapters.learning.author import draft_all
            return wait_for(draft_all(model, requests))
        except Exception as error:  # A provider can raise anything, and a plain draft will do.
            log_failure("The model gave no draft, so a plain one is used.", error)
            return [None] * len(requests)

    return draft
