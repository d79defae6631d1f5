"""The skill folders on disk. A start that finds nothing changed never loads `projection`."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
