"""Applies what a provider showed. Replies, lookups, webhooks, sweeps and reports all end here."""

from collections.abc import Sequence
from datetime import datetime

from refunds.domain import skew, status_order
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.domain.states import SEEN, State
from refunds.models import EntryKind, Observation, ProviderRefund, Refund, Sighting
from refunds.store import cases, journal, moves
from refunds.store.payment_aggregate import PaymentAggregate, is_as_asked
from refunds.store.unit_of_work import UnitOfWork


def take(
    unit: UnitOfWork,
    account: str,
    sightings: Sequence[ObservedRefund],
    *,
    source: Source,
    asked_at: datetime,
    near: PaymentAggregate | None = None,
    observation: Observation | None = None,
) -> list[ProviderRefund | None]:
    """Record each refund, and move ours to what it proves. Old news changes nothing.

    `near` is the payment that was asked about, and `observation` the record of that call. The
    answer has a row for each sighting, or None where nothing says which payment it belongs to.
    """
    rows = [
        _take_one(unit, payment, seen, source, asked_at, observation) if payment else None
        for seen, payment in zip(sightings, _homes(unit, account, sightings, near), strict=True)
    ]
    for payment in dict.fromkeys(unit.payment_of(row) for row in rows if row):
        settle(unit, payment)
    return rows


def settle(unit: UnitOfWork, payment: PaymentAggregate) -> None:
    """Link provider refunds to ours by key, and give each of ours the state that is proved."""
    for provider_refund in payment.provider_refunds:
        if provider_refund.refund_id is None and (
            owner := payment.refund_with_key(provider_refund.marker)
        ):
            provider_refund.refund_id = owner.pk
    for refund in payment.refunds:
        if rows := payment.provider_refunds_for(refund):
            _settle_one(unit, payment, refund, rows)


def _settle_one(
    unit: UnitOfWork, payment: PaymentAggregate, refund: Refund, rows: list[ProviderRefund]
) -> None:
    for provider_refund in rows:
        if not is_as_asked(provider_refund, refund):
            what = f"{provider_refund.money}" + (
                f" of {provider_refund.other_payment}" if provider_refund.other_payment else ""
            )
            open_mismatch(
                unit, provider_refund, f"has our key, but is for {what}, not {refund.money}"
            )
        elif provider_refund.by_finding and any(not other.by_finding for other in rows):
            provider_refund.overruled = True
    proof = payment.proof_of(refund)
    if proof is None:
        return
    refund.provider_refund_id = proof.provider_id
    if refund.state == proof.status:
        return
    if State.SUCCEEDED in (refund.state, proof.status):
        kind = EntryKind.REVERSAL if refund.state == State.SUCCEEDED else EntryKind.REFUND
        journal.post(unit, kind, provider_refund=proof, refund=refund)
    failure = proof.failure or f"{payment.capabilities.label} reports that the refund failed."
    moves.move(
        unit,
        refund,
        SEEN[proof.status],
        failure=failure if proof.status == Status.FAILED else "",
        detail={"provider_refund_id": proof.provider_id},
    )


def _homes(
    unit: UnitOfWork,
    account: str,
    sightings: Sequence[ObservedRefund],
    near: PaymentAggregate | None,
) -> list[PaymentAggregate | None]:
    """A refund is filed where it already is, else beside its key, else under its payment."""

    def is_near(seen: ObservedRefund) -> bool:
        # Taking our own key on trust spares two queries. If wrong, the commit fails and retries.
        return near is not None and bool(
            near.provider_refund(seen.id)
            or (not unit.is_retry and near.refund_with_key(seen.marker))
        )

    far = [seen for seen in sightings if not is_near(seen)]
    if not far:
        return [near] * len(sightings)
    ids, markers = [seen.id for seen in far], [seen.marker for seen in far if seen.marker]
    known = ProviderRefund.objects.filter(account=account, provider_id__in=ids)
    by_id = dict(known.values_list("provider_id", "payment"))
    ours = Refund.objects.filter(account=account, key__in=markers)
    by_key = dict(ours.values_list("key", "payment"))
    unit.lock_payments({*by_id.values(), *by_key.values()})
    stored = (unit.payment(pk).provider_refund(provider_id) for provider_id, pk in by_id.items())
    retracted = {
        provider_refund.provider_id: provider_refund
        for provider_refund in stored
        if provider_refund and provider_refund.is_retracted
    }
    by_id = {name: pk for name, pk in by_id.items() if name not in retracted}
    filed = {seen.id: by_id.get(seen.id) or by_key.get(seen.marker) for seen in far}
    strangers = {seen.payment_id for seen in far if not filed[seen.id] and seen.payment_id}
    by_name = {} if near else unit.payments_named(account, strangers)
    homes = [
        unit.payment(pk) if (pk := filed.get(seen.id)) else near or by_name.get(seen.payment_id)
        for seen in sightings
    ]
    for seen, home in zip(sightings, homes, strict=True):
        if home and (provider_refund := retracted.pop(seen.id, None)):
            _refile(unit, provider_refund, home)
    return homes


def _refile(unit: UnitOfWork, provider_refund: ProviderRefund, home: PaymentAggregate) -> None:
    """A wrong finding often has the id of some other payment's refund."""
    unit.payment_of(provider_refund).provider_refunds.remove(provider_refund)
    provider_refund.payment_id = home.record.pk
    home.provider_refunds.append(provider_refund)


def _take_one(
    unit: UnitOfWork,
    payment: PaymentAggregate,
    seen: ObservedRefund,
    source: Source,
    asked_at: datetime,
    observation: Observation | None,
) -> ProviderRefund:
    provider_refund = payment.provider_refund(seen.id)
    is_new = provider_refund is None
    provider_refund = provider_refund or _add_row(unit, payment, seen)
    if not is_new and provider_refund.is_retracted:
        provider_refund.amount_minor, provider_refund.currency = (
            seen.money.minor,
            seen.money.currency,
        )
        provider_refund.other_payment = _other_payment(payment, seen)
        provider_refund.created_at = seen.created_at or unit.now
    provider_refund.is_swept |= source == Source.SWEEP
    if not is_new and not _accepts(unit, payment, provider_refund, seen, source, asked_at):
        return provider_refund
    provider_refund.status, provider_refund.provider_status = seen.status, seen.provider_status
    provider_refund.failure = seen.failure
    provider_refund.has_succeeded |= seen.status == Status.SUCCEEDED
    provider_refund.by_finding, provider_refund.overruled = source == Source.FINDING, False
    provider_refund.learned_at = unit.now
    provider_refund.changed_at = seen.changed_at or (
        provider_refund.created_at if is_new else unit.now
    )
    owner = (
        unit.refund(provider_refund.refund_id)
        if provider_refund.refund_id
        else payment.refund_with_key(provider_refund.marker)
    )
    if observation is None or owner is None or observation.refund_id != owner.pk:
        label = payment.capabilities.label
        observation = moves.observe(
            unit,
            owner,
            source=source,
            outcome=Sighting.FOUND,
            summary=f"{label} shows {seen.id}, {seen.money}, as {seen.status}.",
            asked_at=asked_at,
            body=describe(seen),
        )
    provider_refund.observation_id = observation.pk
    return provider_refund


def _add_row(unit: UnitOfWork, payment: PaymentAggregate, seen: ObservedRefund) -> ProviderRefund:
    record = payment.record
    created_at = seen.created_at or unit.now
    watching_since = payment.account.created_at.replace(microsecond=0)  # Providers give seconds.
    record.unlisted_minor = max(0, record.unlisted_minor - seen.money.minor)
    return unit.add(
        ProviderRefund(
            account_id=record.account_id,
            provider_id=seen.id,
            payment_id=record.pk,
            marker=seen.marker,
            other_payment=_other_payment(payment, seen),
            amount_minor=seen.money.minor,
            currency=seen.money.currency,
            trace_number=seen.trace_number,
            created_at=created_at,
            is_recent=created_at >= watching_since or record.read_at is not None,
        )
    )


def _accepts(
    unit: UnitOfWork,
    payment: PaymentAggregate,
    provider_refund: ProviderRefund,
    seen: ObservedRefund,
    source: Source,
    asked_at: datetime,
) -> bool:
    """Whether this sighting of a known refund replaces its status."""
    is_newer = asked_at > provider_refund.learned_at or skew.is_ahead(
        provider_refund.learned_at, now=unit.now
    )
    fresh_lookup = source == Source.LOOKUP and is_newer
    provider_refund.marker = provider_refund.marker or seen.marker
    other_payment = _other_payment(payment, seen)
    if (seen.money, other_payment) != (provider_refund.money, provider_refund.other_payment):
        if not (fresh_lookup and _has_settled_mismatch(payment, provider_refund)):
            what = f"{seen.money}" + (f" of {other_payment}" if other_payment else "")
            open_mismatch(
                unit,
                provider_refund,
                f"was shown as {provider_refund.money}, and in a {source} as {what}",
            )
            return False
        journal.set_booked(unit, provider_refund, False)
        provider_refund.amount_minor, provider_refund.currency = (
            seen.money.minor,
            seen.money.currency,
        )
        provider_refund.other_payment = other_payment
    provider_refund.trace_number = seen.trace_number or provider_refund.trace_number
    if (
        provider_refund.by_finding or provider_refund.overruled
    ):  # The provider's word outranks a person's.
        return fresh_lookup or seen.status != Status.PENDING
    if provider_refund.status == Status.FAILED and seen.status == Status.SUCCEEDED and fresh_lookup:
        open_mismatch(
            unit, provider_refund, "had failed, and is now shown as succeeded", about="status"
        )
    reopened = provider_refund.has_succeeded and provider_refund.status == Status.PENDING
    return status_order.is_newer(
        known=provider_refund.status, reopened=reopened, seen=seen, fresh_lookup=fresh_lookup
    )


def _has_settled_mismatch(payment: PaymentAggregate, provider_refund: ProviderRefund) -> bool:
    """People have looked into it, and no state rests on it: a lookup may now correct it."""
    reviewed = any(
        case.kind == CaseKind.MISMATCH
        and case.provider_refund_id == provider_refund.pk
        and case.was_closed_by_hand
        for case in payment.cases
    )
    return reviewed and not any(
        payment.proof_of(refund) is provider_refund for refund in payment.refunds
    )


def _other_payment(payment: PaymentAggregate, seen: ObservedRefund) -> str:
    names = {payment.record.provider_id, *(refund.payment_reference for refund in payment.refunds)}
    is_this_one = not seen.payment_id or names & {seen.payment_id, *seen.payment_aliases}
    return "" if is_this_one else seen.payment_id


def open_mismatch(
    unit: UnitOfWork, provider_refund: ProviderRefund, problem: str, about: str = "terms"
) -> None:
    payment = unit.payment_of(provider_refund)
    cases.open_case(
        unit,
        CaseKind.MISMATCH,
        subject=f"{provider_refund.pk}:{about}",
        summary=f"At {payment.capabilities.label}, {provider_refund.provider_id} {problem}.",
        account=provider_refund.account_id,
        payment=payment,
        refund=unit.refund(provider_refund.refund_id) if provider_refund.refund_id else None,
        provider_refund=provider_refund,
        money=provider_refund.money,
    )


def describe(seen: ObservedRefund) -> dict[str, str]:
    return {
        "id": seen.id,
        "payment": seen.payment_id,
        "marker": seen.marker,
        "amount": seen.money.decimal,
        "currency": seen.money.currency,
        "status": seen.provider_status or seen.status,
    }
