"""Which cases a payment should have, and when each ends.

They are derived afresh from the payment's records at every commit, so that none is forgotten
or left open.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from refunds.domain import outside
from refunds.domain.cases import KINDS, STILL_OWED, CaseKind, CaseSpec, SyncHeading
from refunds.domain.identity import stem_of
from refunds.domain.money import Money
from refunds.domain.payment import Payment
from refunds.domain.rows import Case, ProviderRefund, Refund
from refunds.domain.states import LIVE, REPLACEABLE, State, spoken
from refunds.domain.unsent import why_unsent

_UNSENT = ":unsent"  # Ends the subject of an overdue case whose refund has not been sent.


def cases_due(payment: Payment, *, now: datetime) -> dict[tuple[str, str], CaseSpec]:
    """By kind and subject, which together identify a case."""
    specs = (
        *_unresolved(payment, now),
        *_still_owed(payment),
        *_duplicates(payment),
        *_paid_after_write_off(payment),
        *outside.cases_due(payment, now=now),
        *_disputed(payment),
    )
    return {(spec.kind, spec.subject): spec for spec in specs}


def why_ended(payment: Payment, case: Case) -> str | None:
    """For an open case that is no longer due. None if it stays open for people to close."""
    if case.kind == CaseKind.OUTSIDE_REFUND:
        return outside.why_ended(payment, case)
    if not KINDS[case.kind].ends_by_itself:
        return None
    if case.kind == CaseKind.DUPLICATE:
        return outside.ONE_STANDS
    refund = next((each for each in payment.refunds if each.id == case.refund_id), None)
    if refund is None:
        return "The provider shows that it has moved on."
    if case.kind in STILL_OWED and refund.state in REPLACEABLE:
        return "Another try at the refund has taken its place."
    if case.kind == CaseKind.HELD and refund.state in (State.APPROVED, State.UNKNOWN):
        return "The refund was released."
    verb = "has" if refund.state in (State.SUCCEEDED, State.FAILED) else "is"
    return f"The refund {verb} {spoken(refund.state)}."


def sync_heading(payment: Payment | None, case: Case) -> SyncHeading | None:
    """None for a case that is not about money at the provider."""
    if case.kind == CaseKind.OVERDUE and case.subject.endswith(_UNSENT):
        return None
    if payment and outside.is_suspected_double(payment, case):
        return SyncHeading.DOUBLE
    return KINDS[case.kind].sync_heading


def _unresolved(payment: Payment, now: datetime) -> Iterator[CaseSpec]:
    for refund in payment.refunds:
        if refund.state == State.UNKNOWN:
            summary = f"No answer from {payment.capabilities.label} says if the money has moved."
            yield CaseSpec(CaseKind.UNKNOWN, str(refund.id), summary, refund.money, refund)
        if refund.hold:
            yield CaseSpec(CaseKind.HELD, str(refund.id), refund.hold, refund.money, refund)
        elif overdue := _why_overdue(payment, refund, now):
            subject = f"{refund.id}{':sent' if refund.state == State.PENDING else _UNSENT}"
            yield CaseSpec(CaseKind.OVERDUE, subject, overdue, refund.money, refund)


def _why_overdue(payment: Payment, refund: Refund, now: datetime) -> str | None:
    account = payment.account
    if refund.state == State.PENDING:
        if now >= refund.state_since + timedelta(seconds=payment.settings.pending_overdue_seconds):
            return f"{payment.capabilities.label} has taken the refund, but has not finished it."
    elif refund.state == State.APPROVED and account.mode == "watch":
        return "Approved, but the account is now in watch mode and will not send it."
    elif refund.state == State.APPROVED and not account.is_configured:
        return "Approved, but the account is no longer in the config, so nothing will send it."
    elif refund.state == State.APPROVED and refund.approved_at:
        # While the account is stopped, its own case stands for all of its refunds.
        is_stopped = account.paused or account.trouble or account.merchant_problem
        waited = (now - refund.approved_at).total_seconds()
        if waited >= payment.settings.unsent_overdue_seconds and not is_stopped:
            return f"Approved, but not sent yet. {why_unsent(account, refund, now=now)}".strip()
    return None


def _still_owed(payment: Payment) -> Iterator[CaseSpec]:
    """Cancelling a replacement leaves the customer owed, so the case comes back."""
    for failed in payment.refunds:
        if failed.state != State.FAILED:
            continue
        family = payment.generations_of(failed)
        last_failed = [each for each in family if each.state == State.FAILED][-1]
        if failed is last_failed and all(each.state in REPLACEABLE for each in family):
            kind = CaseKind.LATE_FAILURE if failed.has_succeeded else CaseKind.FAILED
            yield CaseSpec(kind, str(failed.id), failed.failure, failed.money, family[-1])


def _duplicates(payment: Payment) -> Iterator[CaseSpec]:
    """Standing provider refunds whose keys come from one reference, in any generation."""
    if len(payment.provider_refunds) < 2:
        return
    ours = {refund.id: refund for refund in payment.refunds}
    proofs = {payment.proof_of(refund) for refund in payment.refunds}
    by_stem: dict[str, list[ProviderRefund]] = defaultdict(list)
    for row in payment.provider_refunds:
        stem = ours[row.refund_id].stem if row.refund_id else stem_of(row.marker)
        if stem and row.is_live:
            by_stem[stem].append(row)
    for rows in by_stem.values():
        first, *extras = sorted(rows, key=lambda row: (row not in proofs, row.id))
        for extra in extras:
            pair = sorted([first.provider_id, extra.provider_id])
            summary = f"One refund was made twice: {' and '.join(pair)}."
            subject = ":".join(sorted([str(first.id), str(extra.id)]))
            owner_id = extra.refund_id or first.refund_id
            owner = ours[owner_id] if owner_id else None
            yield CaseSpec(CaseKind.DUPLICATE, subject, summary, extra.money, owner, extra)


def _paid_after_write_off(payment: Payment) -> Iterator[CaseSpec]:
    """People settled a failed refund some other way, and then the provider showed it as made."""
    for case in payment.cases:
        if case.kind in STILL_OWED and case.was_closed_by_hand and case.refund_id:
            owed = next(refund for refund in payment.refunds if refund.id == case.refund_id)
            for refund in payment.generations_of(owed):
                if refund.state in LIVE and (proof := payment.proof_of(refund)):
                    closed_as = spoken(case.resolution)
                    summary = f"It was closed as {closed_as}, yet was made: {proof.provider_id}."
                    yield CaseSpec(CaseKind.DUPLICATE, str(proof.id), summary, proof.money, refund)


def _disputed(payment: Payment) -> Iterator[CaseSpec]:
    record = payment.record
    if not record.disputed:
        return
    live = [row for row in payment.provider_refunds if row.is_live]
    if amounts := [row.money for row in live] + [each.money for each in payment.unseen_in_doubt()]:
        currency = amounts[0].currency
        total = Money(sum(each.minor for each in amounts if each.currency == currency), currency)
        summary = f"Payment {record.provider_id} is disputed, and has {total} in refunds."
        ours = next((refund for refund in payment.refunds if refund.state in LIVE), None)
        first = live[0] if live else None
        yield CaseSpec(CaseKind.DISPUTE, str(record.id), summary, total, ours, first)
