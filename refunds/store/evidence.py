"""Applies what a provider showed. Replies, lookups, webhooks, sweeps and reports all end here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from refunds.domain import proof, repairs
from refunds.domain.balance import is_refused_as_mistake
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.domain.journal import EntryKind, entry_for_move
from refunds.domain.money import Money
from refunds.domain.payment import is_as_asked
from refunds.domain.states import SEEN, State
from refunds.models import Observation, Payment, ProviderRefund, Refund, Sighting
from refunds.store import cases, journal, moves, report_evidence
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


@dataclass(frozen=True, slots=True)
class Origin:
    source: Source
    asked_at: datetime
    near: PaymentAggregate | None = None  # The payment that was asked about.
    observation: Observation | None = None  # The record of that call.


def take(
    unit: UnitOfWork, account: str, observed_refunds: Sequence[ObservedRefund], origin: Origin
) -> list[ProviderRefund | None]:
    """Record each refund, and move ours to what it proves. Stale evidence changes nothing.

    Gives a row for each refund, or None where nothing says which payment it belongs to.
    """
    payments = _payments_of(unit, account, observed_refunds, origin)
    rows = [
        _take_one(unit, payment, observed, origin) if payment else None
        for observed, payment in zip(observed_refunds, payments, strict=True)
    ]
    for payment in dict.fromkeys(unit.payment_of(row) for row in rows if row):
        settle(unit, payment)
    return rows


def settle(unit: UnitOfWork, payment: PaymentAggregate) -> None:
    """Link provider refunds to ours by key, and give each of ours the state that is proved."""
    for row in payment.provider_refunds:
        if row.refund_id is None and (owner := payment.refund_with_key(row.marker)):
            row.refund_id, row.is_accepted = owner.pk, False  # Its amount is yet to be compared.
    for refund in payment.refunds:
        if rows := payment.provider_refunds_for(refund):
            _settle_one(unit, refund, rows)


def _settle_one(unit: UnitOfWork, refund: Refund, rows: list[ProviderRefund]) -> None:
    payment = unit.payment_of(refund)
    for row in rows:
        is_comparable = row.currency == refund.currency and not row.other_payment
        if row.is_accepted and row.is_live and is_comparable:
            proof_now = payment.proof_of(refund)
            if not (proof_now and proof_now.is_live):  # People agree that this is what was made.
                refund.provider_refund_id = row.provider_id
        if not is_as_asked(row, refund):
            terms = _terms(row.money, row.other_payment)
            open_mismatch(unit, row, f"has our key, but is for {terms}, not {refund.money}")
        elif row.by_finding and any(not other.by_finding for other in rows):
            row.overruled = True
    best = payment.proof_of(refund)
    if best is None:
        return
    last = payment.provider_refund(refund.provider_refund_id)
    if refund.state == State.SUCCEEDED and last and last.money != best.money:
        journal.post(unit, EntryKind.REVERSAL, last, refund)  # The books follow the new proof.
        journal.post(unit, EntryKind.REFUND, best, refund)
    refund.provider_refund_id = best.provider_id
    if refund.state == best.status:
        return
    if kind := entry_for_move(before=refund.state, after=best.status):
        journal.post(unit, kind, best, refund)
    failure = best.failure or f"{payment.capabilities.label} reports that the refund failed."
    failure = failure if best.status == Status.FAILED else ""
    detail = {"provider_refund_id": best.provider_id}
    is_mistake = is_refused_as_mistake(payment, refund, failure)
    trigger = SEEN[best.status]
    moves.move(unit, refund, trigger, failure=failure, is_mistake=is_mistake, detail=detail)


def _payments_of(
    unit: UnitOfWork, account: str, observed_refunds: Sequence[ObservedRefund], origin: Origin
) -> list[PaymentAggregate | None]:
    """Each one's payment: where it is already stored, else its key's, else the one it names."""
    near = origin.near

    def is_near(observed: ObservedRefund) -> bool:
        # Taking our own key on trust spares two queries. If wrong, the commit fails and retries.
        return near is not None and bool(
            near.provider_refund(observed.id)
            or (not unit.is_retry and near.refund_with_key(observed.marker))
        )

    far = [observed for observed in observed_refunds if not is_near(observed)]
    if not far:
        return [near] * len(observed_refunds)
    ids = [each.id for each in far]
    markers = [each.marker for each in far if each.marker]
    known = ProviderRefund.objects.filter(account=account, provider_id__in=ids)
    by_id = dict(known.values_list("provider_id", "payment"))
    ours = Refund.objects.filter(account=account, key__in=markers)
    by_key = dict(ours.values_list("key", "payment"))
    unit.lock_payments({*by_id.values(), *by_key.values()})
    stored = (unit.payment(pk).provider_refund(provider_id) for provider_id, pk in by_id.items())
    retracted = {row.provider_id: row for row in stored if row and row.is_retracted}
    by_id = {name: pk for name, pk in by_id.items() if name not in retracted}
    placed = {each.id: by_id.get(each.id) or by_key.get(each.marker) for each in far}
    unplaced = {each.payment_id for each in far if not placed[each.id] and each.payment_id}
    by_name = {} if near else unit.payments_named(account, unplaced)
    payments = [
        unit.payment(pk) if (pk := placed.get(each.id)) else near or by_name.get(each.payment_id)
        for each in observed_refunds
    ]
    for observed, home in zip(observed_refunds, payments, strict=True):
        # A retracted finding often had the id of some other payment's refund.
        if home and (row := retracted.pop(observed.id, None)):
            unit.payment_of(row).provider_refunds.remove(row)
            row.payment_id = home.record.pk
            home.provider_refunds.append(row)
    return payments


def _take_one(
    unit: UnitOfWork, payment: PaymentAggregate, observed: ObservedRefund, origin: Origin
) -> ProviderRefund:
    source, observation = origin.source, origin.observation
    row = payment.provider_refund(observed.id)
    is_new = row is None
    row = row or _add(unit, payment, observed)
    if source == Source.REPORT:
        report_evidence.before_report(row, is_new=is_new)
    if not is_new and row.is_retracted:
        _set_terms(payment, row, observed)
        row.created_at = observed.created_at or unit.now
    row.is_swept |= source == Source.SWEEP
    if payment.capabilities.repairable_failures:
        row.last_success_at = repairs.last_success_at(row, observed)
    is_taken = is_new or _accepts(unit, row, observed, origin)
    if source != Source.REPORT and row.without_reports:
        other = proof.other_payment(payment, observed)
        report_evidence.after_other_source(row, observed, source, other, is_taken=is_taken)
    if not is_taken:
        return row
    row.status, row.provider_status = observed.status, observed.provider_status
    row.failure, row.failure_is_final = observed.failure, observed.failure_is_final
    row.has_succeeded |= observed.status == Status.SUCCEEDED
    row.by_finding, row.overruled = source == Source.FINDING, False
    row.learned_at = unit.now
    row.changed_at = observed.changed_at or (row.created_at if is_new else unit.now)
    owner = unit.refund(row.refund_id) if row.refund_id else payment.refund_with_key(row.marker)
    if observation is None or owner is None or observation.refund_id != owner.pk:
        label = payment.capabilities.label
        summary = f"{label} shows {observed.id}, {observed.money}, as {observed.status}."
        observation = moves.observe(unit, owner, source, Sighting.FOUND, summary, origin.asked_at)
        observation.body = describe(observed)
    row.observation_id = observation.pk
    return row


def _add(unit: UnitOfWork, payment: PaymentAggregate, observed: ObservedRefund) -> ProviderRefund:
    record = payment.record
    created_at = observed.created_at or unit.now
    watching_since = payment.account.created_at.replace(microsecond=0)  # Providers give seconds.
    record.unlisted_minor = max(0, record.unlisted_minor - observed.money.minor)
    return unit.add(
        ProviderRefund(
            account_id=record.account_id,
            provider_id=observed.id,
            payment_id=record.pk,
            marker=observed.marker,
            other_payment=proof.other_payment(payment, observed),
            amount_minor=observed.money.minor,
            currency=observed.money.currency,
            trace_number=observed.trace_number,
            created_at=created_at,
            is_recent=created_at >= watching_since or record.read_at is not None,
        )
    )


def _accepts(
    unit: UnitOfWork, row: ProviderRefund, observed: ObservedRefund, origin: Origin
) -> bool:
    """Whether this observation of a known refund replaces its status."""
    payment, source = unit.payment_of(row), origin.source
    is_fresh = proof.is_fresh(row, source, asked_at=origin.asked_at, now=unit.now)
    row.marker = row.marker or observed.marker
    terms = observed.money, proof.other_payment(payment, observed)
    if terms != (row.money, row.other_payment):
        if not proof.replaces_terms(payment, row, is_fresh=is_fresh):
            problem = f"was shown as {row.money}, and in a {source} as {_terms(*terms)}"
            open_mismatch(unit, row, problem)
            return False
        journal.set_booked(unit, row, False)
        _set_terms(payment, row, observed)
    row.trace_number = observed.trace_number or row.trace_number
    if (replaces := repairs.replaces_status(payment, row, observed, source)) is not None:
        return replaces
    if proof.contradicts_failure(row, observed, is_fresh=is_fresh):
        open_mismatch(unit, row, "had failed, and is now shown as succeeded", about="status")
    return proof.replaces_status(row, observed, is_fresh=is_fresh)


def _set_terms(payment: PaymentAggregate, row: ProviderRefund, observed: ObservedRefund) -> None:
    row.amount_minor, row.currency = observed.money.minor, observed.money.currency
    row.other_payment = proof.other_payment(payment, observed)


def _terms(money: Money, other_payment: str) -> str:
    return f"{money} of {other_payment}" if other_payment else str(money)


def open_mismatch(
    unit: UnitOfWork, row: ProviderRefund, problem: str, about: str = "terms"
) -> None:
    summary = f"At {unit.payment_of(row).capabilities.label}, {row.provider_id} {problem}."
    cases.open_about(unit, CaseKind.MISMATCH, row, subject=f"{row.pk}:{about}", summary=summary)


def describe(observed: ObservedRefund) -> dict[str, str]:
    return {
        "id": observed.id,
        "payment": observed.payment_id,
        "marker": observed.marker,
        "amount": observed.money.decimal,
        "currency": observed.money.currency,
        "status": observed.provider_status or observed.status,
    }


def join_aliases(unit: UnitOfWork, payment: PaymentAggregate) -> None:
    """Join the records that one payment has under its two ids.

    A read does this too, but a refund that was rejected before its first read never gets one.
    """
    record = payment.record
    if record.other_id:
        alias = unit.find_payments(record.account_id, [record.other_id]).get(record.other_id)
        if alias and alias.record.provider_id == record.other_id:  # Else it was joined before.
            _join(unit, alias, into=payment)
    elif record.read_at is None and payment.capabilities.has_lookup:
        others = Payment.objects.filter(account=record.account_id, same_as=None)
        for pk in others.filter(other_id=record.provider_id).values_list("pk", flat=True)[:1]:
            _join(unit, payment, into=unit.payment(pk))


def _join(unit: UnitOfWork, alias: PaymentAggregate, *, into: PaymentAggregate) -> None:
    if alias is not into:
        unit.merge(alias, into=into)
        settle(unit, into)
