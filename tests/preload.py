"""Loaded once by the server that the tests' processes are forked from."""

import pytest  # noqa: F401

from skilltrail import SkillManager, SkillRepository  # noqa: F401

with SkillRepository(store=":memory:") as repository:
    repository.approve(repository.create("warm", "Loads what a write needs.").id)
