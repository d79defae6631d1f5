"""Text in a spreadsheet."""

from __future__ import annotations

import re

from skilltrail.domain.text.showing import visible

# Where a cell can start: a spreadsheet that splits on another separator starts one after that too.
_FORMULA = r"""(?:^|(?<=[;\t]))(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])"""


def spreadsheet_cell(value: object) -> str:
    """One line that no spreadsheet runs as a formula, and no terminal obeys."""
    if isinstance(value, tuple | list):
        value = ", ".join(value)
    if not isinstance(value, str):
        return "" if value is None else str(value)
    return re.sub(_FORMULA, "'", visible(re.sub(r"\r?\n", " ", value)))
