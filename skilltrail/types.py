"""The types that the calls of SkillRepository take and return, for annotations.

Importing this loads the whole service, so a program that must start fast does so under `TYPE_CHECKING`.
"""

from skilltrail.adapters.evals.checks import CheckRun
from skilltrail.adapters.sources.imports import ImportReport
from skilltrail.adapters.sources.updates import Outdated
from skilltrail.projections.audit import HistoryEntry
from skilltrail.projections.skills import SkillView
from skilltrail.service.audit.annotator import Annotator
from skilltrail.service.audit.blaming import BlamedLine
from skilltrail.service.audit.follower import Cursor, Follower
from skilltrail.service.audit.holders import Holder
from skilltrail.service.audit.moments import Time
from skilltrail.service.audit.statistics import Counts, SkillStatistics
from skilltrail.service.audit.uses import AgentRun, Followed
from skilltrail.service.bus import Bus, Message, Subscription
from skilltrail.service.delivery.copies import Copy
from skilltrail.service.delivery.import_items import ImportResult, ImportStatus, Incoming
from skilltrail.service.delivery.pin_check import PinCheck
from skilltrail.service.delivery.publisher import Publication
from skilltrail.service.delivery.syncing import Synced
from skilltrail.service.discovery import PathLike
from skilltrail.service.evals.runs import EvalProgress
from skilltrail.service.learning.loop import Learning
from skilltrail.service.learning.proposer import Author, DraftRequest
from skilltrail.service.library import Options
from skilltrail.service.ports import Page, Receipt
from skilltrail.service.previews import PendingProposal, Preview
from skilltrail.service.review.feedback import Feedback
from skilltrail.service.review.overview import Overview
from skilltrail.service.review.queue_findings import ListedFinding
from skilltrail.service.review.threads import Interdiff
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.channels import Release
from skilltrail.service.serving.lint import Linted
from skilltrail.service.serving.listings import Listing
from skilltrail.service.team.hosting import Hosting
from skilltrail.service.tracing import Invocation
from skilltrail.service.upkeep.backup import BackupSummary
from skilltrail.service.upkeep.purge_plans import PurgePlan
from skilltrail.service.upkeep.verifying import Verification

__all__ = [
    "AgentRun",
    "Annotator",
    "Author",
    "BackupSummary",
    "BlamedLine",
    "Bus",
    "Catalog",
    "CheckRun",
    "Copy",
    "Counts",
    "Cursor",
    "DraftRequest",
    "EvalProgress",
    "Feedback",
    "Followed",
    "Follower",
    "HistoryEntry",
    "Holder",
    "Hosting",
    "ImportReport",
    "ImportResult",
    "ImportStatus",
    "Incoming",
    "Interdiff",
    "Invocation",
    "Learning",
    "Linted",
    "ListedFinding",
    "Listing",
    "Message",
    "Options",
    "Outdated",
    "Overview",
    "Page",
    "PathLike",
    "PendingProposal",
    "PinCheck",
    "Preview",
    "Publication",
    "PurgePlan",
    "Receipt",
    "Release",
    "SkillStatistics",
    "SkillView",
    "Subscription",
    "Synced",
    "Time",
    "Verification",
]
