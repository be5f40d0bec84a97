"""Derives a payment's cases from its records, so that none is forgotten or left open."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from refunds.domain.cases import STILL_OWED, CaseKind
from refunds.domain.identity import stem_of
from refunds.domain.money import Money
from refunds.domain.states import IN_DOUBT, LIVE, REPLACEABLE, State, spoken
from refunds.models import Case, ProviderRefund, Refund
from refunds.store import cases, circuit_breaker
from refunds.store.cases import CaseSpec
from refunds.store.outside import SUSPECTED_DOUBLE, of_outside_refunds
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork
from refunds.store.unsent import why_unsent

_END_BY_THEMSELVES = {CaseKind.UNKNOWN, CaseKind.OVERDUE, CaseKind.HELD, CaseKind.DUPLICATE}


def review_cases(unit: UnitOfWork, payment: PaymentAggregate) -> None:
    specs = {
        (spec.kind.value, spec.subject): spec
        for finder in _FINDERS
        for spec in finder(payment, unit.now)
    }
    for case in payment.cases:
        if case.is_open and (case.kind, case.subject) not in specs and _may_end(payment, case):
            cases.end_case(unit, case, why=_why_ended(unit, payment, case))
    for spec in specs.values():
        cases_before = len(payment.cases)
        case = cases.open_case(
            unit,
            spec.kind,
            subject=spec.subject,
            summary=spec.summary,
            account=payment.account.name,
            payment=payment,
            refund=spec.refund,
            provider_refund=spec.provider_refund,
            money=spec.money,
        )
        if case.is_open:
            case.summary = spec.summary
        if spec.kind == CaseKind.DUPLICATE and len(payment.cases) > cases_before:
            circuit_breaker.pause(unit, payment.account.name, reason="A refund was made twice.")


def _may_end(payment: PaymentAggregate, case: Case) -> bool:
    if case.kind == CaseKind.OUTSIDE_REFUND:
        has_failed = any(not r.is_live and r.money == case.money for r in payment.provider_refunds)
        return _is_ours(payment, case) or (has_failed and case.summary.startswith(SUSPECTED_DOUBLE))
    return case.kind in _END_BY_THEMSELVES or case.kind in STILL_OWED


def _is_ours(payment: PaymentAggregate, case: Case) -> bool:
    return any(r.pk == case.provider_refund_id and r.refund_id for r in payment.provider_refunds)


def _why_ended(unit: UnitOfWork, payment: PaymentAggregate, case: Case) -> str:
    if case.kind == CaseKind.OUTSIDE_REFUND and _is_ours(payment, case):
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


def _of_our_refunds(payment: PaymentAggregate, now: datetime) -> Iterator[CaseSpec]:
    for refund in payment.refunds:
        if refund.state == State.UNKNOWN:
            summary = f"No answer from {payment.capabilities.label} says if the money has moved."
            yield CaseSpec(CaseKind.UNKNOWN, str(refund.pk), summary, refund.money, refund)
        if refund.hold:
            yield CaseSpec(CaseKind.HELD, str(refund.pk), refund.hold, refund.money, refund)
        elif overdue := _why_overdue(payment, refund, now):
            subject = f"{refund.pk}:{'sent' if refund.state == State.PENDING else 'unsent'}"
            yield CaseSpec(CaseKind.OVERDUE, subject, overdue, refund.money, refund)


def _why_overdue(payment: PaymentAggregate, refund: Refund, now: datetime) -> str | None:
    if refund.state == State.PENDING:
        if now >= refund.state_since + timedelta(seconds=payment.settings.pending_overdue_seconds):
            return f"{payment.capabilities.label} has taken the refund, but has not finished it."
    elif refund.state == State.APPROVED and payment.account.mode == "watch":
        return "Approved, but the account is now in watch mode and will not send it."
    elif refund.state == State.APPROVED and not payment.account.is_configured:
        return "Approved, but the account is no longer in the config, so nothing will send it."
    elif refund.state == State.APPROVED and refund.approved_at:
        # While the account is stopped, its own case stands for all of its refunds.
        is_stopped = (
            payment.account.paused or payment.account.trouble or payment.account.merchant_problem
        )
        waited = (now - refund.approved_at).total_seconds()
        if waited >= payment.settings.unsent_overdue_seconds and not is_stopped:
            why = why_unsent(payment.account, refund, now=now)
            return f"Approved, but not sent yet. {why}".strip()
    return None


def _still_owed(payment: PaymentAggregate, now: datetime) -> Iterator[CaseSpec]:
    """Cancelling a replacement leaves the customer owed, so the case comes back."""
    for failed in payment.refunds:
        if failed.state != State.FAILED:
            continue
        family = payment.generations_of(failed)
        last_failed = [each for each in family if each.state == State.FAILED][-1]
        if failed is last_failed and all(each.state in REPLACEABLE for each in family):
            kind = CaseKind.LATE_FAILURE if failed.has_succeeded else CaseKind.FAILED
            yield CaseSpec(kind, str(failed.pk), failed.failure, failed.money, family[-1])


def _duplicates(payment: PaymentAggregate, now: datetime) -> Iterator[CaseSpec]:
    if len(payment.provider_refunds) < 2:
        return
    ours = {refund.pk: refund for refund in payment.refunds}
    proofs = {payment.proof_of(refund) for refund in payment.refunds}
    by_stem: dict[str, list[ProviderRefund]] = defaultdict(list)
    for provider_refund in payment.provider_refunds:
        stem = (
            ours[provider_refund.refund_id].stem
            if provider_refund.refund_id
            else stem_of(provider_refund.marker)
        )
        if stem and provider_refund.is_live:
            by_stem[stem].append(provider_refund)
    for rows in by_stem.values():
        first, *extras = sorted(
            rows, key=lambda provider_refund: (provider_refund not in proofs, provider_refund.pk)
        )
        for provider_refund in extras:
            pair = sorted([first.provider_id, provider_refund.provider_id])
            summary = f"One refund was made twice: {' and '.join(pair)}."
            owner_id = provider_refund.refund_id or first.refund_id
            subject = ":".join(sorted([str(first.pk), str(provider_refund.pk)]))
            owner = ours[owner_id] if owner_id else None
            yield CaseSpec(
                CaseKind.DUPLICATE, subject, summary, provider_refund.money, owner, provider_refund
            )


def _made_after_all(payment: PaymentAggregate, now: datetime) -> Iterator[CaseSpec]:
    """People settled a failed refund some other way, and then the provider showed it."""
    for case in payment.cases:
        if case.kind in STILL_OWED and case.was_closed_by_hand and case.refund_id:
            owed = next(refund for refund in payment.refunds if refund.pk == case.refund_id)
            for refund in payment.generations_of(owed):
                if refund.state in LIVE and (provider_refund := payment.proof_of(refund)):
                    closed_as, name = spoken(case.resolution), provider_refund.provider_id
                    summary = f"It was closed as {closed_as}, yet was made: {name}."
                    yield CaseSpec(
                        CaseKind.DUPLICATE,
                        str(provider_refund.pk),
                        summary,
                        provider_refund.money,
                        refund,
                    )


def _dispute(payment: PaymentAggregate, now: datetime) -> Iterator[CaseSpec]:
    if not payment.record.disputed:
        return
    live = [
        provider_refund for provider_refund in payment.provider_refunds if provider_refund.is_live
    ]
    in_doubt = [
        r for r in payment.refunds if r.state in IN_DOUBT and not payment.provider_refunds_for(r)
    ]
    amounts = [
        *(provider_refund.money for provider_refund in live),
        *(refund.money for refund in in_doubt),
    ]
    if amounts:
        currency = amounts[0].currency
        total = Money(sum(each.minor for each in amounts if each.currency == currency), currency)
        summary = f"Payment {payment.record.provider_id} is disputed, and has {total} in refunds."
        ours = next((refund for refund in payment.refunds if refund.state in LIVE), None)
        provider_refund = live[0] if live else None
        yield CaseSpec(
            CaseKind.DISPUTE, str(payment.record.pk), summary, total, ours, provider_refund
        )


_FINDERS = (
    _of_our_refunds,
    _still_owed,
    _duplicates,
    _made_after_all,
    of_outside_refunds,
    _dispute,
)
