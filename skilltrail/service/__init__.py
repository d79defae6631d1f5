"""The application service: load, decide, commit, publish."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
