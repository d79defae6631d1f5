"""The library, and every page of a skill."""

from skilltrail.adapters.web.context import Routes
from skilltrail.adapters.web.skills import channels, content, editor, history, library, lifecycle, uses

ROUTES: Routes = tuple(
    route
    for pages in (library, content, history, uses, channels, editor, lifecycle)
    for route in pages.ROUTES
)
