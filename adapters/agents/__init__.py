"""Skills inside agents: managers, tools and integrations."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
