"""The types that the calls of SkillRepository take and return, for annotations, beside those in `domain`.

Importing this loads the whole service, so a program that must start fast does so under `TYPE_CHECKING`.
"""

from skilltrail.adapters.evals.checks import CheckRun
from skilltrail.adapters.evals.evaluate import EvalOptions
from skilltrail.adapters.sources.imports import ImportReport, Progress
from skilltrail.adapters.sources.updates import Outdated
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.entries import HistoryEntry
from skilltrail.projections.folders.notices import Notice
from skilltrail.projections.skills import SkillView
from skilltrail.projections.usage import Totals
from skilltrail.service.audit.annotator import Annotator
from skilltrail.service.audit.blaming import BlamedLine
from skilltrail.service.audit.browse import SkillFile
from skilltrail.service.audit.checkout import Checkout
from skilltrail.service.audit.follower import Cursor, Follower
from skilltrail.service.audit.holders import Holder
from skilltrail.service.audit.library_search import LibrarySearch
from skilltrail.service.audit.moments import Period, Time
from skilltrail.service.audit.revisions import RevisionDiff
from skilltrail.service.audit.statistics import Counts, SkillStatistics
from skilltrail.service.audit.uses import AgentRun, Followed
from skilltrail.service.bus import Bus, Message, Subscription
from skilltrail.service.delivery.copies import Copy
from skilltrail.service.delivery.export import Exported
from skilltrail.service.delivery.harnesses import SettingsFiles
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
from skilltrail.service.review.analyzer import ProposalAnalyzer
from skilltrail.service.review.feedback import Feedback
from skilltrail.service.review.overview import Overview
from skilltrail.service.review.queue_findings import ListedFinding
from skilltrail.service.review.threads import Interdiff
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.channels import Release
from skilltrail.service.serving.lint import Linted
from skilltrail.service.serving.listings import Listing
from skilltrail.service.team.hosting import Hosting
from skilltrail.service.team.monitor import Monitor
from skilltrail.service.team.notifications import Notifications
from skilltrail.service.team.sign_ins import SignIns
from skilltrail.service.team.tokens import Tokens
from skilltrail.service.tracing import Invocation, Use
from skilltrail.service.upkeep.backup import BackupSummary
from skilltrail.service.upkeep.purge_plans import PurgePlan
from skilltrail.service.upkeep.purging import PurgeResult
from skilltrail.service.upkeep.verifying import Verification

__all__ = [
    "AgentRun",
    "Annotator",
    "AuditTrail",
    "Author",
    "BackupSummary",
    "BlamedLine",
    "Bus",
    "Catalog",
    "CheckRun",
    "Checkout",
    "Copy",
    "Counts",
    "Cursor",
    "DraftRequest",
    "EvalOptions",
    "EvalProgress",
    "Exported",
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
    "LibrarySearch",
    "Linted",
    "ListedFinding",
    "Listing",
    "Message",
    "Monitor",
    "Notice",
    "Notifications",
    "Options",
    "Outdated",
    "Overview",
    "Page",
    "PathLike",
    "PendingProposal",
    "Period",
    "PinCheck",
    "Preview",
    "Progress",
    "ProposalAnalyzer",
    "Publication",
    "PurgePlan",
    "PurgeResult",
    "Receipt",
    "Release",
    "RevisionDiff",
    "SettingsFiles",
    "SignIns",
    "SkillFile",
    "SkillStatistics",
    "SkillView",
    "Subscription",
    "Synced",
    "Time",
    "Tokens",
    "Totals",
    "Use",
    "Verification",
]
