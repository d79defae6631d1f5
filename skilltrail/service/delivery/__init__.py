"""Bringing skills in, and handing them out."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
