"""Skilltrail's one logger."""

import logging

log = logging.getLogger("skilltrail")
