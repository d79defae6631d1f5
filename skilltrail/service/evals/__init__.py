"""Gathering evidence on a proposal: what it would land, its evals, and their runs."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
