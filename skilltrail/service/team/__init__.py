"""What a server needs beyond one actor's calls: tokens, and hosting a store for clients."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
