"""Loaded once by the server that the tests' processes are forked from."""

import gc

import pytest  # noqa: F401

import skilltrail.adapters.cli.main
import skilltrail.adapters.storage.postgres.recorder
import skilltrail.adapters.storage.postgres.store
import skilltrail.adapters.storage.server.store  # noqa: F401
from skilltrail import SkillManager, SkillRepository  # noqa: F401

with SkillRepository(store=":memory:") as repository:
    repository.approve(repository.create("warm", "Loads what a write needs.").id)

# A forked process would otherwise copy every page that the garbage collector looks at.
gc.freeze()
