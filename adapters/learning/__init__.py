"""Observing runs, drafting candidates and executing learned skills."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
