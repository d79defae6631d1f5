"""What runs checks and evals: commands, and models."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
