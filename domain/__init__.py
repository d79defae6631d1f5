"""Events, the Skill aggregate and the pure rules. Nothing here does I/O."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
