"""Derives a payment's cases from its records, so that none is forgotten or left open."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from refunds.domain.cases import STILL_OWED, CaseKind
from refunds.domain.identity import stem_of
from refunds.domain.money import Money
from refunds.domain.states import IN_DOUBT, LIVE, REPLACEABLE, State, spoken
from refunds.models import Case, ProviderRefund, Refund
from refunds.transitions import cases, health
from refunds.transitions.cases import Matter
from refunds.transitions.outside import SUSPECTED_DOUBLE, of_outside_refunds
from refunds.transitions.payment_file import PaymentFile
from refunds.transitions.unit import Unit
from refunds.transitions.unsent import why_unsent

_END_BY_THEMSELVES = {CaseKind.UNKNOWN, CaseKind.OVERDUE, CaseKind.HELD, CaseKind.DUPLICATE}


def review_cases(unit: Unit, file: PaymentFile) -> None:
    matters = {
        (matter.kind.value, matter.subject): matter
        for finder in _FINDERS
        for matter in finder(file, unit.now)
    }
    for case in file.cases:
        if case.is_open and (case.kind, case.subject) not in matters and _may_end(file, case):
            cases.end_case(unit, case, why=_why_ended(unit, file, case))
    for matter in matters.values():
        cases_before = len(file.cases)
        case = cases.open_case(
            unit,
            matter.kind,
            subject=matter.subject,
            summary=matter.summary,
            account=file.account.name,
            file=file,
            refund=matter.refund,
            made=matter.made,
            money=matter.money,
        )
        if case.is_open:
            case.summary = matter.summary
        if matter.kind == CaseKind.DUPLICATE and len(file.cases) > cases_before:
            health.pause(unit, file.account.name, reason="A refund was made twice.")


def _may_end(file: PaymentFile, case: Case) -> bool:
    if case.kind == CaseKind.OUTSIDE_REFUND:
        has_failed = any(not r.is_live and r.money == case.money for r in file.provider_refunds)
        return _is_ours(file, case) or (has_failed and case.summary.startswith(SUSPECTED_DOUBLE))
    return case.kind in _END_BY_THEMSELVES or case.kind in STILL_OWED


def _is_ours(file: PaymentFile, case: Case) -> bool:
    return any(r.pk == case.provider_refund_id and r.refund_id for r in file.provider_refunds)


def _why_ended(unit: Unit, file: PaymentFile, case: Case) -> str:
    if case.kind == CaseKind.OUTSIDE_REFUND and _is_ours(file, case):
        return "It carries the key of one of the desk's refunds."
    if case.kind in (CaseKind.DUPLICATE, CaseKind.OUTSIDE_REFUND):
        return "Only one of them still stands."
    if case.refund_id is None:
        return "The provider shows that it has moved on."
    refund = unit.refund(case.refund_id)
    if case.kind in STILL_OWED and refund.state in REPLACEABLE:
        return "Another try at the refund has taken its place."
    if case.kind == CaseKind.HELD and refund.state in (State.APPROVED, State.UNKNOWN):
        return "The refund was released."
    verb = "has" if refund.state in (State.SUCCEEDED, State.FAILED) else "is"
    return f"The refund {verb} {spoken(refund.state)}."


def _of_our_refunds(file: PaymentFile, now: datetime) -> Iterator[Matter]:
    for refund in file.refunds:
        if refund.state == State.UNKNOWN:
            summary = f"No answer from {file.capabilities.label} says if the money has moved."
            yield Matter(CaseKind.UNKNOWN, str(refund.pk), summary, refund.money, refund)
        if refund.hold:
            yield Matter(CaseKind.HELD, str(refund.pk), refund.hold, refund.money, refund)
        elif overdue := _why_overdue(file, refund, now):
            subject = f"{refund.pk}:{'sent' if refund.state == State.PENDING else 'unsent'}"
            yield Matter(CaseKind.OVERDUE, subject, overdue, refund.money, refund)


def _why_overdue(file: PaymentFile, refund: Refund, now: datetime) -> str | None:
    if refund.state == State.PENDING:
        if now >= refund.state_since + timedelta(seconds=file.settings.pending_overdue_seconds):
            return f"{file.capabilities.label} has taken the refund, but has not finished it."
    elif refund.state == State.APPROVED and file.account.mode == "watch":
        return "Approved, but the account is now in watch mode and will not send it."
    elif refund.state == State.APPROVED and not file.account.is_configured:
        return "Approved, but the account is no longer in the config, so nothing will send it."
    elif refund.state == State.APPROVED and refund.approved_at:
        # While the account is stopped, its own case stands for all of its refunds.
        is_stopped = file.account.paused or file.account.trouble or file.account.merchant_problem
        waited = (now - refund.approved_at).total_seconds()
        if waited >= file.settings.unsent_overdue_seconds and not is_stopped:
            return (
                f"Approved, but not sent yet. {why_unsent(file.account, refund, now=now)}".strip()
            )
    return None


def _still_owed(file: PaymentFile, now: datetime) -> Iterator[Matter]:
    """Cancelling a replacement leaves the customer owed, so the case comes back."""
    for failed in file.refunds:
        if failed.state != State.FAILED:
            continue
        family = file.generations_of(failed)
        last_failed = [each for each in family if each.state == State.FAILED][-1]
        if failed is last_failed and all(each.state in REPLACEABLE for each in family):
            kind = CaseKind.LATE_FAILURE if failed.has_succeeded else CaseKind.FAILED
            yield Matter(kind, str(failed.pk), failed.failure, failed.money, family[-1])


def _duplicates(file: PaymentFile, now: datetime) -> Iterator[Matter]:
    if len(file.provider_refunds) < 2:
        return
    ours = {refund.pk: refund for refund in file.refunds}
    proofs = {file.proof_of(refund) for refund in file.refunds}
    by_stem: dict[str, list[ProviderRefund]] = defaultdict(list)
    for made in file.provider_refunds:
        stem = ours[made.refund_id].stem if made.refund_id else stem_of(made.marker)
        if stem and made.is_live:
            by_stem[stem].append(made)
    for rows in by_stem.values():
        first, *extras = sorted(rows, key=lambda made: (made not in proofs, made.pk))
        for made in extras:
            pair = sorted([first.provider_id, made.provider_id])
            summary = f"One refund was made twice: {' and '.join(pair)}."
            owner_id = made.refund_id or first.refund_id
            subject = ":".join(sorted([str(first.pk), str(made.pk)]))
            owner = ours[owner_id] if owner_id else None
            yield Matter(CaseKind.DUPLICATE, subject, summary, made.money, owner, made)


def _made_after_all(file: PaymentFile, now: datetime) -> Iterator[Matter]:
    """People settled a failed refund some other way, and then the provider showed it."""
    for case in file.cases:
        if case.kind in STILL_OWED and case.was_closed_by_hand and case.refund_id:
            owed = next(refund for refund in file.refunds if refund.pk == case.refund_id)
            for refund in file.generations_of(owed):
                if refund.state in LIVE and (made := file.proof_of(refund)):
                    closed_as = spoken(case.resolution)
                    summary = f"It was closed as {closed_as}, yet was made: {made.provider_id}."
                    yield Matter(CaseKind.DUPLICATE, str(made.pk), summary, made.money, refund)


def _dispute(file: PaymentFile, now: datetime) -> Iterator[Matter]:
    if not file.payment.disputed:
        return
    live = [made for made in file.provider_refunds if made.is_live]
    in_doubt = [r for r in file.refunds if r.state in IN_DOUBT and not file.made_for(r)]
    amounts = [*(made.money for made in live), *(refund.money for refund in in_doubt)]
    if amounts:
        currency = amounts[0].currency
        total = Money(sum(each.minor for each in amounts if each.currency == currency), currency)
        summary = f"Payment {file.payment.provider_id} is disputed, and has {total} in refunds."
        ours = next((refund for refund in file.refunds if refund.state in LIVE), None)
        made = live[0] if live else None
        yield Matter(CaseKind.DISPUTE, str(file.payment.pk), summary, total, ours, made)


_FINDERS = (
    _of_our_refunds,
    _still_owed,
    _duplicates,
    _made_after_all,
    of_outside_refunds,
    _dispute,
)
