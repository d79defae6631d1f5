"""Which model is used where a caller names none. Importing this needs no extra."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_ai.models import Model


def chosen_model(given: Model | str | None) -> Model | str | None:
    """The given model, or else SKILLTRAIL_MODEL."""
    return given or os.environ.get("SKILLTRAIL_MODEL", "").strip() or None
