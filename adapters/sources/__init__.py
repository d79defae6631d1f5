"""The places that skills are found in and imported from."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
