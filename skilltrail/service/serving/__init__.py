"""What agents are offered: the catalog, the prompt and search."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
