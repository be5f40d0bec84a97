"""Which cases a payment should have, and when each ends.

They are derived afresh from the payment's records at every commit, so that none is forgotten
or left open.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from refunds.domain import balance_cases, repairs
from refunds.domain.cases import KINDS, STILL_OWED, CaseKind, CaseSpec, SyncHeading
from refunds.domain.evidence import Status
from refunds.domain.identity import stem_of
from refunds.domain.money import Money
from refunds.domain.payment import Payment
from refunds.domain.rows import Case, ProviderRefund, Refund
from refunds.domain.schedule import why_unsent
from refunds.domain.states import LIVE, REPLACEABLE, State, stands

_UNSENT = ":unsent"  # Ends the subject of an overdue case whose refund has not been sent.
_ONE_STANDS = "Only one of them still stands."


def cases_due(payment: Payment, *, now: datetime) -> dict[tuple[str, str], CaseSpec]:
    """By kind and subject, which together identify a case."""
    specs = (
        *_unresolved(payment, now),
        *balance_cases.due(payment, duplicates_on=_duplicates),
        *_outside(payment, now),
        *_disputed(payment),
    )
    return {(spec.kind, spec.subject): spec for spec in specs}


def why_ended(payment: Payment, case: Case) -> str | None:
    """For an open case that is no longer due. None if it stays open for people to close."""
    if case.kind == CaseKind.OUTSIDE_REFUND:
        return _why_outside_ended(payment, case)
    if not KINDS[case.kind].ends_by_itself:
        return None
    refund = payment.refund_of(case)
    if refund and (why := balance_cases.why_ended(payment, case, refund)):
        return why
    if case.kind == CaseKind.DUPLICATE:
        return _ONE_STANDS
    if refund is None:
        return "The provider shows that it has moved on."
    if case.kind in STILL_OWED and refund.state in REPLACEABLE:
        return "Another try at the refund has taken its place."
    if case.kind == CaseKind.HELD and refund.state in (State.APPROVED, State.UNKNOWN):
        return "The refund was released."
    return f"The refund {stands(refund.state)}."


def sync_heading(payment: Payment | None, case: Case) -> SyncHeading | None:
    """None for a case that is not about money at the provider."""
    if case.kind == CaseKind.OVERDUE and case.subject.endswith(_UNSENT):
        return None
    if payment and _is_suspected_double(payment, case):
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


def _duplicates(payment: Payment) -> Iterator[CaseSpec]:
    """Standing provider refunds whose keys come from one reference, on any payment."""
    if len(seen := payment.provider_refunds_and_linked()) < 2:
        return
    ours = {refund.id: refund for each in payment.with_linked() for refund in each.refunds}
    proofs = {each.proof_of(refund) for each in payment.with_linked() for refund in each.refunds}
    by_stem: dict[str, list[ProviderRefund]] = defaultdict(list)
    for row in seen:
        stem = ours[row.refund_id].stem if row.refund_id else stem_of(row.marker)
        if stem and row.is_live:
            by_stem[stem].append(row)
    newest = {r.stem: r for r in sorted(ours.values(), key=lambda refund: refund.generation)}
    for stem, rows in by_stem.items():
        first, *extras = sorted(rows, key=lambda row: (row not in proofs, row.id))
        for extra in extras:
            # One payment has the case: the one with the reference's balance, if it is ours.
            home = newest.get(stem) or max(first, extra, key=lambda row: row.id)
            if payment.linked and home.payment_id != payment.record.id:
                continue
            pair = sorted([first.provider_id, extra.provider_id])
            summary = f"One refund was made twice: {' and '.join(pair)}."
            subject = ":".join(sorted([str(first.id), str(extra.id)]))
            owner_id = extra.refund_id or first.refund_id
            owner = ours[owner_id] if owner_id else None
            yield CaseSpec(CaseKind.DUPLICATE, subject, summary, extra.money, owner, extra)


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


def _outside(payment: Payment, now: datetime) -> Iterator[CaseSpec]:
    """The cases of the refunds that the desk did not make."""
    # Each holds up a debt until its case is closed, so it must have one.
    awaited = repairs.awaited_among(payment, payment.adjustments)
    for row in payment.provider_refunds:
        if row.refund_id:
            continue
        subject = str(row.id)
        about = f"{row.provider_id} ({row.money}) of payment {payment.record.provider_id}"
        if row.is_live and ((twin := _twin_of(payment, row)) or _is_unexpected(payment, row)):
            summary = f"{about} was made outside the desk."
            if twin:
                summary = f"Suspected double: {about} has the same amount as {twin}."
            held = [each for each in payment.refunds if each.hold]
            ours = next(iter(held or reversed(payment.refunds)), None)
            yield CaseSpec(CaseKind.OUTSIDE_REFUND, subject, summary, row.money, ours, row)
        if not row.is_swept and row not in awaited:
            continue  # Nothing follows its status, so the one on record may be stale.
        overdue_at = row.created_at + timedelta(seconds=payment.settings.pending_overdue_seconds)
        if row.status == Status.PENDING and now >= overdue_at:
            summary = f"{about} has been pending since {row.created_at:%Y-%m-%d}."
            yield CaseSpec(CaseKind.OVERDUE, subject, summary, row.money, None, row)
        elif row in awaited:
            summary = (
                f"{about} failed after it was applied to a debt. Close this case only once "
                f"{payment.capabilities.label} says that it will not repair it."
            )
            yield CaseSpec(CaseKind.LATE_FAILURE, subject, summary, row.money, None, row)
        elif row.status == Status.FAILED and row in _never_repaid(payment):
            kind = CaseKind.LATE_FAILURE if row.has_succeeded else CaseKind.FAILED
            summary = f"{about} failed, and no later refund of the payment makes up for it."
            if payment.record.disputed:
                summary += " The payment is disputed, so the customer may have the money."
            yield CaseSpec(kind, subject, summary, row.money, None, row)


def _why_outside_ended(payment: Payment, case: Case) -> str | None:
    """That somebody refunded behind the desk's back is for people to review, even if it failed."""
    rows = payment.provider_refunds
    if any(row.id == case.provider_refund_id and row.refund_id for row in rows):
        return "It carries the key of one of the desk's refunds."
    if any(r.id == case.provider_refund_id and r.overruled and not r.by_finding for r in rows):
        return "The provider shows that it was no refund to a customer."
    has_failed = any(not row.is_live and row.money == case.money for row in rows)
    return _ONE_STANDS if has_failed and _is_suspected_double(payment, case) else None


def _is_suspected_double(payment: Payment, case: Case) -> bool:
    """Whether an outside refund had a twin when its case was last due."""
    row = next((r for r in payment.provider_refunds if r.id == case.provider_refund_id), None)
    if row is None or case.kind != CaseKind.OUTSIDE_REFUND:
        return False
    if row.is_live and _is_unexpected(payment, row):  # Due now, with or without a twin.
        return _twin_of(payment, row) is not None
    since = case.opened_at if row.is_live else row.learned_at
    return _twin_of(payment, row, or_fell_since=since) is not None


def _is_unexpected(payment: Payment, row: ProviderRefund) -> bool:
    """On an account that only the desk refunds. One that a report found has that case instead."""
    has_report_case = any(
        case.kind == CaseKind.UNMATCHED_REPORT_ROW
        and case.provider_refund_id == row.id
        and (case.is_open or case.was_closed_by_hand)
        for case in payment.cases
    )
    return row.is_recent and payment.account.mode == "sole" and not has_report_case


def _twin_of(
    payment: Payment, row: ProviderRefund, *, or_fell_since: datetime | None = None
) -> str | None:
    """A standing refund of the same amount: one of ours, or an earlier one at the provider."""

    def fell_lately(at: datetime) -> bool:
        return or_fell_since is not None and at >= or_fell_since

    for refund in payment.refunds:
        sent_at = refund.first_sent_at
        stands = refund.state in LIVE or (sent_at and fell_lately(refund.state_since))
        repays_it = not row.is_live and sent_at and sent_at > row.learned_at
        if stands and not repays_it and refund.money == row.money:
            return refund.reference
    for other in payment.provider_refunds:
        stands = other.is_live or fell_lately(other.learned_at)
        is_earlier = (other.created_at, other.id) < (row.created_at, row.id)
        if stands and is_earlier and other.money == row.money:
            return other.provider_id
    return None


def _never_repaid(payment: Payment) -> set[ProviderRefund]:
    """A later refund makes up for one failure only. One that also failed takes its place."""
    owed: dict[ProviderRefund, int] = {}
    # Providers give whole seconds. In a tie, a failed one is taken to be the earlier try.
    for row in sorted(payment.provider_refunds, key=lambda r: (r.created_at, r.is_live, r.id)):
        tried_again = next((failed for failed in owed if failed.money == row.money), None)
        if tried_again:
            del owed[tried_again]
        if row.status == Status.FAILED:
            owed[row] = row.amount_minor
        elif row.is_live and not tried_again:
            left = row.amount_minor
            for failed, minor in owed.items():
                owed[failed], left = max(0, minor - left), max(0, left - minor)
            owed = {failed: minor for failed, minor in owed.items() if minor}
    return set(owed)
