"""The outside world, and the wiring that joins it to the service."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
