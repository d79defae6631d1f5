"""Where the history and the usage log are kept."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
