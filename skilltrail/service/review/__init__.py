"""What a reviewer needs in order to decide."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
