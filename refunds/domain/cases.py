"""The kinds of case. Each is one row, which the queue, alerts, sync and month close all read."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from refunds.domain import rights
from refunds.domain.money import Money
from refunds.domain.queue_groups import QueueGroup, Tab
from refunds.domain.rows import ProviderRefund, Refund


class Resolution(StrEnum):
    ENDED = "ended"  # By the desk: the condition no longer holds.
    REVIEWED = "reviewed"
    PAID_ANOTHER_WAY = "paid_another_way"
    NOT_OWED = "not_owed"


class SyncHeading(StrEnum):
    """The sections of the `sync` command's report, in order."""

    DOUBLE = "Looks like a double"
    NEVER_REPAID = "Failed and never repaid"
    STUCK = "Stuck pending"
    CHARGED_BACK = "Refunded and charged back"
    OUTSIDE = "Made outside the desk"
    MISMATCH = "Does not add up"


@dataclass(frozen=True, slots=True)
class ByHand:
    people: int
    resolutions: tuple[Resolution, ...] = (Resolution.REVIEWED,)
    accepts_refund: bool = False  # Closing takes the case's provider refund into the journal.


@dataclass(frozen=True, kw_only=True)
class KindRow(QueueGroup):
    label: str
    by_hand: ByHand | None = None  # How people close it, if they may.
    ends_by_itself: bool = False  # It ends once `case_rules` no longer finds it on its payment.
    pause_reason: str = ""  # Set if `case_rules` finding one pauses the account.
    awaits_provider: bool = False  # An outage can cause it, and a finding can settle it.
    repeats_state: bool = False  # The refund's state says as much, so its page adds no warning.
    doubts_state: bool = False  # While it is open, the customer is promised no outcome.
    sync_heading: SyncHeading | None = None
    tie_out_cause: str = ""  # Set if the case explains a difference at month close.


_SETTLES_DEBT = ByHand(2, (Resolution.PAID_ANOTHER_WAY, Resolution.NOT_OWED))
_OWED = "Replace the refund, or close the case if the customer was paid another way or is not owed."


class CaseKind(StrEnum):
    row: KindRow

    def __new__(cls, stored_name: str, row: KindRow) -> Self:
        kind = str.__new__(cls, stored_name)
        kind._value_, kind.row = stored_name, row
        return kind

    # fmt: off
    UNKNOWN = "unknown", KindRow(
        label="Outcome unknown",
        title="No answer yet",
        advice="The desk keeps checking, and retries only in a way that cannot pay twice.",
        urgency=170,
        tab=Tab.DESK,
        actions=("look_up",),
        alerts=False,
        ends_by_itself=True,
        awaits_provider=True,
        repeats_state=True,
    )
    OVERDUE = "overdue", KindRow(
        label="Taking too long",
        title="Taking too long",
        advice="Look it up, and ask the provider if it has not moved. Do not refund it again.",
        urgency=100,
        actions=("look_up",),
        ends_by_itself=True,
        awaits_provider=True,
        sync_heading=SyncHeading.STUCK,
        right=rights.LOOK_UP,
    )
    FAILED = "failed", KindRow(
        label="Failed",
        title="Customer still owed: the refund failed",
        advice=_OWED,
        urgency=60,
        tone="bad",
        actions=("replace",),
        by_hand=_SETTLES_DEBT,
        ends_by_itself=True,
        repeats_state=True,
        sync_heading=SyncHeading.NEVER_REPAID,
        right=rights.PROPOSE_CLOSING,
    )
    LATE_FAILURE = "late_failure", KindRow(
        label="Sent back by the bank",
        title="Customer still owed: the bank sent it back",
        advice=_OWED,
        urgency=50,
        tone="bad",
        actions=("replace",),
        by_hand=_SETTLES_DEBT,
        ends_by_itself=True,
        repeats_state=True,
        sync_heading=SyncHeading.NEVER_REPAID,
        tie_out_cause="It came back after it had succeeded",
        right=rights.PROPOSE_CLOSING,
    )
    UNDERPAID = "underpaid", KindRow(
        label="Paid in part",
        title="Customer still owed: part is unpaid",
        advice="Pay the rest, or record that it was paid another way or is waived.",
        urgency=62,
        tone="bad",
        by_hand=_SETTLES_DEBT,
        ends_by_itself=True,
        repeats_state=True,
        right=rights.RECORD_ADJUSTMENT,
    )
    OVERPAID = "overpaid", KindRow(
        label="Overpaid",
        title="Customer overpaid",
        advice="Recover it from the customer or write it off, and record that as an adjustment.",
        urgency=68,
        ends_by_itself=True,
        repeats_state=True,
        right=rights.RECORD_ADJUSTMENT,
    )
    HELD = "held", KindRow(
        label="On hold",
        title="On hold for an approver",
        advice="Something came up after the approval. An approver releases or cancels the refund.",
        urgency=160,
        tab=Tab.SECOND,
        ends_by_itself=True,
        repeats_state=True,
    )
    DUPLICATE = "duplicate", KindRow(
        label="Refunded twice",
        title="Refunded twice",
        advice="Ask the provider to stop one, or recover it from the customer. "
        "Then resume the account.",
        urgency=10,
        tone="bad",
        by_hand=ByHand(2, accepts_refund=True),
        ends_by_itself=True,
        pause_reason="A refund was made twice.",
        doubts_state=True,
        sync_heading=SyncHeading.DOUBLE,
        tie_out_cause="It was made twice",
        right=rights.RESUME,
    )
    MISMATCH = "mismatch", KindRow(
        label="Mismatch",
        title="The provider shows something else",
        advice="Ask the provider what was paid, and to whom. Closing takes two people.",
        urgency=70,
        tone="bad",
        by_hand=ByHand(2, accepts_refund=True),
        doubts_state=True,
        sync_heading=SyncHeading.MISMATCH,
        tie_out_cause="The provider shows another amount",
        right=rights.PROPOSE_CLOSING,
    )
    OUTSIDE_REFUND = "outside_refund", KindRow(
        label="Refunded outside the desk",
        title="Refunded outside the desk",
        advice="Find out who made it, and whether it was meant. Then close the case.",
        urgency=90,
        actions=("close",),
        by_hand=ByHand(1, accepts_refund=True),
        sync_heading=SyncHeading.OUTSIDE,
        tie_out_cause="Made outside the desk",
        right=rights.PROPOSE_CLOSING,
    )
    DISPUTE = "dispute", KindRow(
        label="Refunded and disputed",
        title="Refunded and disputed",
        advice="The customer may be paid twice. "
        "Answer the dispute with the refund's evidence page.",
        urgency=80,
        actions=("close",),
        by_hand=ByHand(1),
        sync_heading=SyncHeading.CHARGED_BACK,
    )
    UNMATCHED_REPORT_ROW = "unmatched_report_row", KindRow(
        label="Only in a report",
        title="In a report, but not in the desk",
        advice="Find the row at the provider, and note what it is.",
        urgency=110,
        actions=("close",),
        by_hand=ByHand(1, accepts_refund=True),
        tie_out_cause="In a report, but not asked for by the desk",
        right=rights.PROPOSE_CLOSING,
    )
    MISSING_FROM_REPORT = "missing_from_report", KindRow(
        label="Missing from a report",
        title="In the desk, but not in a report",
        advice="Import the next report. If it is still missing, ask the provider.",
        urgency=120,
        actions=("look_up", "close"),
        by_hand=ByHand(1),
        doubts_state=True,
        tie_out_cause="Missing from the reports",
        right=rights.IMPORT_REPORT,
    )
    ACCOUNT = "account", KindRow(
        label="Account stopped",
        title="An account has stopped sending",
        advice="Its approved refunds wait, and go out when it works again.",
        urgency=20,
        tone="bad",
        alerts=False,
    )
    POSTING = "posting", KindRow(
        label="Ledger behind",
        title="Journal entries are not reaching the ledger",
        advice="Refunds still go out. The desk keeps trying, and posts each entry once.",
        urgency=26,
    )
    SWEEP = "sweep", KindRow(
        label="Sweep failing",
        title="An account's refunds cannot be listed",
        advice="Sending does not depend on it. The desk keeps trying, and then catches up.",
        urgency=25,
    )
    REPORT_FETCH = "report_fetch", KindRow(
        label="Reports not fetched",
        title="An account's settlement data cannot be fetched",
        advice="Refunds still go out, and the desk keeps trying. Reports can also be uploaded.",
        urgency=115,
    )
    # fmt: on


KINDS: dict[str, KindRow] = {kind: kind.row for kind in CaseKind}
STILL_OWED = tuple(kind for kind in CaseKind if kind.row.by_hand is _SETTLES_DEBT)
ABOUT_BALANCE = (*STILL_OWED, CaseKind.OVERPAID)
AWAITING_PROVIDER = tuple(kind for kind in CaseKind if kind.row.awaits_provider)


@dataclass(frozen=True, slots=True)
class CaseSpec:
    """A case that should be open."""

    kind: CaseKind
    subject: str  # Ids, which tell it from other cases of its kind.
    summary: str
    money: Money | None  # What is at risk.
    refund: Refund | None = None
    provider_refund: ProviderRefund | None = None
