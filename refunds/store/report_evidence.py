"""Keeps what is known of a provider refund without the reports, so that one can be withdrawn."""

from copy import copy
from datetime import datetime
from typing import Any

from refunds.domain import proof
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.domain.money import Money
from refunds.domain.states import State
from refunds.models import EntryKind, ProviderRefund, Refund, Sighting
from refunds.store import cases, journal, moves, retractions, schedule
from refunds.store.unit_of_work import UnitOfWork

_NOTHING: dict[str, Any] = {"status": ""}
_KEPT = (
    *("status", "provider_status", "failure", "has_succeeded", "failure_is_final", "by_finding"),
    *("overruled", "marker", "amount_minor", "currency", "other_payment"),
)
_CASES = (CaseKind.MISMATCH, CaseKind.OUTSIDE_REFUND, CaseKind.UNMATCHED_REPORT_ROW)
WHY = "The settlement report that showed it was withdrawn."


def before_report(row: ProviderRefund, *, is_new: bool) -> None:
    if is_new or row.is_retracted:
        row.without_reports = _NOTHING
    elif not row.without_reports:
        kept = {name: getattr(row, name) for name in _KEPT}
        succeeded_at = row.last_success_at and row.last_success_at.isoformat()
        row.without_reports = {**kept, "last_success_at": succeeded_at}


def after_other_source(
    row: ProviderRefund,
    observed: ObservedRefund,
    source: Source,
    other_payment: str,
    *,
    is_taken: bool,
) -> None:
    """Also when it only repeats what a report had shown: that is no longer the report's alone."""
    if not (known := row.without_reports):
        return
    known = {**known, "marker": known.get("marker") or observed.marker}
    is_further = proof.is_further(observed.status, than=known["status"])
    if is_taken or is_further or observed.status == row.status:
        has_succeeded = known.get("has_succeeded", False) and not known.get("by_finding")
        known |= {
            "status": observed.status,
            "provider_status": observed.provider_status,
            "failure": observed.failure,
            "has_succeeded": has_succeeded or observed.status == Status.SUCCEEDED,
            "failure_is_final": row.failure_is_final and observed.status == Status.FAILED,
            "by_finding": source == Source.FINDING,
            "overruled": False,
            "amount_minor": observed.money.minor,
            "currency": observed.money.currency,
            "other_payment": other_payment,
        }
        if observed.status == Status.SUCCEEDED and observed.changed_at:
            known["last_success_at"] = observed.changed_at.isoformat()
    row.without_reports = known


def forget(unit: UnitOfWork, row: ProviderRefund, *, amounts_shown: set[Money]) -> ProviderRefund:
    """Take back all that reports said of it, and give it as it was.

    The caller then applies the rows that stand, which have `amounts_shown`, and calls `unsettle`.
    """
    owner = unit.refund(row.refund_id) if row.refund_id else None
    summary = f"A settlement report that showed {row.provider_id} was withdrawn."
    observation = moves.observe(unit, owner, Source.REPORT, Sighting.NO_ANSWER, summary, unit.now)
    observation.body = {"id": row.provider_id}
    row.observation_id, row.changed_at, row.learned_at = observation.pk, unit.now, unit.now
    was, known = copy(row), dict(row.without_reports)
    if known["status"]:
        amounts_shown = {Money(known["amount_minor"], known["currency"])}
    if amounts_shown != {row.money}:
        journal.set_booked(unit, row, False)
        row.is_accepted = False
    succeeded_at = known.pop("last_success_at", None)
    row.last_success_at = datetime.fromisoformat(succeeded_at) if succeeded_at else None
    if known["status"]:
        if known["marker"] != row.marker:  # Only a report tied it to our refund.
            row.refund_id = None
        known["overruled"] |= row.overruled
        for name, value in known.items():
            setattr(row, name, value)
        row.without_reports = {}
    else:  # As after a retracted finding, it counts for nothing until it is seen again.
        row.refund_id, row.marker, row.by_finding, row.overruled = None, "", True, True
        row.has_succeeded = row.failure_is_final = False
    return was


def unsettle(unit: UnitOfWork, row: ProviderRefund, was: ProviderRefund) -> None:
    """A refund that now has no proof of its state is unknown again."""
    payment = unit.payment_of(row)
    if row.is_retracted:
        for case in payment.cases:
            if case.is_open and case.provider_refund_id == row.pk and case.kind in _CASES:
                cases.end_case(unit, case, why=WHY)
    refund = unit.refund(was.refund_id) if was.refund_id else None
    if refund is None or refund.provider_refund_id != row.provider_id:
        return
    if unit.payment_of(refund).proof_of(refund):
        refund.has_succeeded = row.has_succeeded
    elif refund.state in (State.PENDING, State.SUCCEEDED, State.FAILED):
        _make_unknown(unit, refund, was)


def _make_unknown(unit: UnitOfWork, refund: Refund, was: ProviderRefund) -> None:
    if refund.state == State.SUCCEEDED:
        journal.post(unit, EntryKind.REVERSAL, was, refund)
    retractions.make_unknown(unit, refund, detail={"why": WHY})
    if unit.payment_of(refund).capabilities.has_lookup:
        schedule.at_once(unit, refund)
