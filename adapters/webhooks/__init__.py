"""Notifications: a follower of the history that posts its events to webhooks and to Slack."""

from skilltrail.lazy import import_submodules_on_use

import_submodules_on_use(__name__)
