"""Questions about the past, and following the present."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
