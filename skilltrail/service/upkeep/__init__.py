"""Verifying, backing up and purging a store."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
