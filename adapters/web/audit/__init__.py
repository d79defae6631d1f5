"""The audit pages: the history, the uses of skills, and who holds which revision."""

from skilltrail.adapters.web.audit import history, holders, uses, verification
from skilltrail.adapters.web.context import Routes

ROUTES: Routes = (*history.ROUTES, *uses.ROUTES, *holders.ROUTES, *verification.ROUTES)
