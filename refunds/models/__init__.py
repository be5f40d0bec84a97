"""Every table. Each import here is an export."""

# ruff: noqa: F401
# mypy: implicit-reexport
from refunds.domain.findings import Claim
from refunds.models.account import Account, Heartbeat, RateBudget
from refunds.models.approval import Approval, DailyTotal, Decision
from refunds.models.audit import AuditEntry, SystemTrail
from refunds.models.balance import Adjustment, Balance
from refunds.models.batch import Batch, BatchDecision, BatchUpload
from refunds.models.case import Case, CaseNote
from refunds.models.delivery import Delivery, DeliveryStatus, Subscriber
from refunds.models.event import Event
from refunds.models.evidence import Attachment, Attempt, Finding, Observation, Retraction, Sighting
from refunds.models.journal import EntryKind, JournalEntry, LedgerPosting
from refunds.models.payment import Payment, ProviderRefund
from refunds.models.people import ApiToken, CacheEntry, PasswordLink, User
from refunds.models.refund import Refund
from refunds.models.restore import Fingerprint, LostReference
from refunds.models.search import OutsideSearchEntry, RefundSearchEntry
from refunds.models.sums import PeriodSums, UnsummedChange
