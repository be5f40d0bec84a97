"""Applies what a provider showed. Replies, lookups, webhooks, sweeps and reports all end here."""

from collections.abc import Sequence
from datetime import datetime

from refunds.domain import news, skew
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import SeenRefund, Source, Status
from refunds.domain.states import SEEN, State
from refunds.models import EntryKind, Observation, ProviderRefund, Refund, Sighting
from refunds.transitions import books, cases, moves
from refunds.transitions.payment_file import PaymentFile, is_as_asked
from refunds.transitions.unit import Unit


def take(
    unit: Unit,
    account: str,
    sightings: Sequence[SeenRefund],
    *,
    source: Source,
    asked_at: datetime,
    near: PaymentFile | None = None,
    observation: Observation | None = None,
) -> list[ProviderRefund | None]:
    """Record each refund, and move ours to what it proves. Old news changes nothing.

    `near` is the payment that was asked about, and `observation` the record of that call. The
    answer has a row for each sighting, or None where nothing says which payment it belongs to.
    """
    rows = [
        _take_one(unit, file, seen, source, asked_at, observation) if file else None
        for seen, file in zip(sightings, _homes(unit, account, sightings, near), strict=True)
    ]
    for file in dict.fromkeys(unit.file_of(row) for row in rows if row):
        settle(unit, file)
    return rows


def settle(unit: Unit, file: PaymentFile) -> None:
    """Link provider refunds to ours by key, and give each of ours the state that is proved."""
    for made in file.provider_refunds:
        if made.refund_id is None and (owner := file.refund_with_key(made.marker)):
            made.refund_id = owner.pk
    for refund in file.refunds:
        if rows := file.made_for(refund):
            _settle_one(unit, file, refund, rows)


def _settle_one(unit: Unit, file: PaymentFile, refund: Refund, rows: list[ProviderRefund]) -> None:
    for made in rows:
        if not is_as_asked(made, refund):
            what = f"{made.money}" + (f" of {made.other_payment}" if made.other_payment else "")
            open_mismatch(unit, made, f"has our key, but is for {what}, not {refund.money}")
        elif made.by_finding and any(not other.by_finding for other in rows):
            made.overruled = True
    proof = file.proof_of(refund)
    if proof is None:
        return
    refund.provider_refund_id = proof.provider_id
    if refund.state == proof.status:
        return
    if State.SUCCEEDED in (refund.state, proof.status):
        kind = EntryKind.REVERSAL if refund.state == State.SUCCEEDED else EntryKind.REFUND
        books.post(unit, kind, made=proof, refund=refund)
    failure = proof.failure or f"{file.capabilities.label} reports that the refund failed."
    moves.move(
        unit,
        refund,
        SEEN[proof.status],
        failure=failure if proof.status == Status.FAILED else "",
        detail={"provider_refund_id": proof.provider_id},
    )


def _homes(
    unit: Unit, account: str, sightings: Sequence[SeenRefund], near: PaymentFile | None
) -> list[PaymentFile | None]:
    """A refund is filed where it already is, else beside its key, else under its payment."""

    def is_near(seen: SeenRefund) -> bool:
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
    stored = (unit.file(pk).provider_refund(provider_id) for provider_id, pk in by_id.items())
    retracted = {made.provider_id: made for made in stored if made and made.is_retracted}
    by_id = {name: pk for name, pk in by_id.items() if name not in retracted}
    filed = {seen.id: by_id.get(seen.id) or by_key.get(seen.marker) for seen in far}
    strangers = {seen.payment_id for seen in far if not filed[seen.id] and seen.payment_id}
    by_name = {} if near else unit.files_named(account, strangers)
    homes = [
        unit.file(pk) if (pk := filed.get(seen.id)) else near or by_name.get(seen.payment_id)
        for seen in sightings
    ]
    for seen, home in zip(sightings, homes, strict=True):
        if home and (made := retracted.pop(seen.id, None)):
            _refile(unit, made, home)
    return homes


def _refile(unit: Unit, made: ProviderRefund, home: PaymentFile) -> None:
    """A wrong finding often has the id of some other payment's refund."""
    unit.file_of(made).provider_refunds.remove(made)
    made.payment_id = home.payment.pk
    home.provider_refunds.append(made)


def _take_one(
    unit: Unit,
    file: PaymentFile,
    seen: SeenRefund,
    source: Source,
    asked_at: datetime,
    observation: Observation | None,
) -> ProviderRefund:
    made = file.provider_refund(seen.id)
    is_new = made is None
    made = made or _add_row(unit, file, seen)
    if not is_new and made.is_retracted:
        made.amount_minor, made.currency = seen.money.minor, seen.money.currency
        made.other_payment = _other_payment(file, seen)
        made.created_at = seen.created_at or unit.now
    made.is_swept |= source == Source.SWEEP
    if not is_new and not _accepts(unit, file, made, seen, source, asked_at):
        return made
    made.status, made.provider_status = seen.status, seen.provider_status
    made.failure = seen.failure
    made.has_succeeded |= seen.status == Status.SUCCEEDED
    made.by_finding, made.overruled = source == Source.FINDING, False
    made.learned_at = unit.now
    made.changed_at = seen.changed_at or (made.created_at if is_new else unit.now)
    owner = unit.refund(made.refund_id) if made.refund_id else file.refund_with_key(made.marker)
    if observation is None or owner is None or observation.refund_id != owner.pk:
        observation = moves.observe(
            unit,
            owner,
            source=source,
            outcome=Sighting.FOUND,
            summary=f"{file.capabilities.label} shows {seen.id}, {seen.money}, as {seen.status}.",
            asked_at=asked_at,
            body=describe(seen),
        )
    made.observation_id = observation.pk
    return made


def _add_row(unit: Unit, file: PaymentFile, seen: SeenRefund) -> ProviderRefund:
    payment = file.payment
    created_at = seen.created_at or unit.now
    watching_since = file.account.created_at.replace(microsecond=0)  # Providers give seconds.
    payment.unlisted_minor = max(0, payment.unlisted_minor - seen.money.minor)
    return unit.add(
        ProviderRefund(
            account_id=payment.account_id,
            provider_id=seen.id,
            payment_id=payment.pk,
            marker=seen.marker,
            other_payment=_other_payment(file, seen),
            amount_minor=seen.money.minor,
            currency=seen.money.currency,
            trace_number=seen.trace_number,
            created_at=created_at,
            is_recent=created_at >= watching_since or payment.read_at is not None,
        )
    )


def _accepts(
    unit: Unit,
    file: PaymentFile,
    made: ProviderRefund,
    seen: SeenRefund,
    source: Source,
    asked_at: datetime,
) -> bool:
    """Whether this sighting of a known refund replaces its status."""
    is_newer = asked_at > made.learned_at or skew.is_ahead(made.learned_at, now=unit.now)
    fresh_lookup = source == Source.LOOKUP and is_newer
    made.marker = made.marker or seen.marker
    other_payment = _other_payment(file, seen)
    if (seen.money, other_payment) != (made.money, made.other_payment):
        if not (fresh_lookup and _has_settled_mismatch(file, made)):
            what = f"{seen.money}" + (f" of {other_payment}" if other_payment else "")
            open_mismatch(unit, made, f"was shown as {made.money}, and in a {source} as {what}")
            return False
        books.set_booked(unit, made, False)
        made.amount_minor, made.currency = seen.money.minor, seen.money.currency
        made.other_payment = other_payment
    made.trace_number = seen.trace_number or made.trace_number
    if made.by_finding or made.overruled:  # The provider's word outranks a person's.
        return fresh_lookup or seen.status != Status.PENDING
    if made.status == Status.FAILED and seen.status == Status.SUCCEEDED and fresh_lookup:
        open_mismatch(unit, made, "had failed, and is now shown as succeeded", about="status")
    reopened = made.has_succeeded and made.status == Status.PENDING
    return news.is_news(known=made.status, reopened=reopened, seen=seen, fresh_lookup=fresh_lookup)


def _has_settled_mismatch(file: PaymentFile, made: ProviderRefund) -> bool:
    """People have looked into it, and no state rests on it: a lookup may now correct it."""
    reviewed = any(
        case.kind == CaseKind.MISMATCH
        and case.provider_refund_id == made.pk
        and case.was_closed_by_hand
        for case in file.cases
    )
    return reviewed and not any(file.proof_of(refund) is made for refund in file.refunds)


def _other_payment(file: PaymentFile, seen: SeenRefund) -> str:
    names = {file.payment.provider_id, *(refund.payment_reference for refund in file.refunds)}
    is_this_one = not seen.payment_id or names & {seen.payment_id, *seen.payment_aliases}
    return "" if is_this_one else seen.payment_id


def open_mismatch(unit: Unit, made: ProviderRefund, problem: str, about: str = "terms") -> None:
    file = unit.file_of(made)
    cases.open_case(
        unit,
        CaseKind.MISMATCH,
        subject=f"{made.pk}:{about}",
        summary=f"At {file.capabilities.label}, {made.provider_id} {problem}.",
        account=made.account_id,
        file=file,
        refund=unit.refund(made.refund_id) if made.refund_id else None,
        made=made,
        money=made.money,
    )


def describe(seen: SeenRefund) -> dict[str, str]:
    return {
        "id": seen.id,
        "payment": seen.payment_id,
        "marker": seen.marker,
        "amount": seen.money.decimal,
        "currency": seen.money.currency,
        "status": seen.provider_status or seen.status,
    }
