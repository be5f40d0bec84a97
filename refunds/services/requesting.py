"""Stores intents: new ones, the same one again, and the replacement of one that came to nothing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from refunds import audit, configuration
from refunds.domain import approval, concerns
from refunds.domain.cases import STILL_OWED
from refunds.domain.errors import Conflict, InvalidInput
from refunds.domain.identity import derive_key
from refunds.domain.intent import Intent, make_intent
from refunds.domain.money import Money
from refunds.domain.roles import Role
from refunds.domain.states import REPLACEABLE, State, spoken
from refunds.domain.text import search_words
from refunds.models import Refund, SearchEntry, User
from refunds.providers.registry import adapter_class
from refunds.services import approving
from refunds.store import evidence, moves, restores, schedule
from refunds.store.commit import commit
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork
from refunds.users.access import require_role, require_theirs, why_not_theirs_to_replace

# Each change weighs a payment's refunds against one another, under its lock.
MAX_REFUNDS_OF_A_PAYMENT = 300


@dataclass(frozen=True, slots=True)
class Requested:
    refund: Refund
    is_new: bool


def request_refund(*, intent: Intent, actor: User) -> Requested:
    return commit(lambda unit: add_intents(unit, [intent], actor=actor)[0])


def add_intents(
    unit: UnitOfWork,
    intents: Sequence[Intent],
    *,
    actor: User,
    batch_id: UUID | None = None,
    least_approvals: int = 0,
) -> list[Requested]:
    """In a fixed number of queries. The first intent that is refused refuses them all."""
    require_role(actor, Role.REQUESTER)
    for intent in intents:
        validate(intent)
    people = {name: find_person(name) for name in {i.on_behalf_of for i in intents} if name}
    taken = Refund.objects.filter(folded_reference__in=[i.folded_reference for i in intents])
    unit.lock_payments(set(taken.values_list("payment", flat=True)))
    payments: dict[str, list[str]] = defaultdict(list)
    for intent in intents:
        payments[intent.account].append(intent.payment)
    files = {account: unit.payments_named(account, ids) for account, ids in payments.items()}
    known = {
        refund.folded_reference: refund for payment in unit.payments for refund in payment.refunds
    }
    results = []
    for intent in intents:
        payment = files[intent.account][intent.payment]
        if earlier := known.get(intent.folded_reference):
            family = unit.payment_of(earlier).generations_of(earlier)
            require_same_request(intent, family, payment_pk=payment.record.pk)
            results.append(Requested(family[-1], is_new=False))
        else:
            person = people.get(intent.on_behalf_of)
            refund = known[intent.folded_reference] = _add(
                unit,
                payment,
                intent,
                actor,
                generation=1,
                on_behalf_of_id=person.pk if person else None,
                batch_id=batch_id,
                least_approvals=least_approvals,
            )
            results.append(Requested(refund, is_new=True))
    restores.after_requests(unit, [each.refund for each in results if each.is_new])
    return results


def validate(intent: Intent) -> None:
    """All that can be told with no database and no provider."""
    settings = configuration.account_settings(intent.account)
    adapter_class(settings.provider).validate(
        payment_id=intent.payment, money=intent.money, options=intent.provider_options
    )
    if settings.mode == "watch":
        raise Conflict(
            "watch_only",
            f"The account {intent.account} is in watch mode, and never sends a refund.",
            field="account",
        )


def find_person(name: str) -> User:
    person = User.objects.filter(username__iexact=name).first()
    if person is None:
        raise InvalidInput("unknown_user", f"There is no user {name!r}.", field="on_behalf_of")
    return person


def require_same_request(
    intent: Intent, family: Sequence[Refund], *, payment_pk: UUID | None = None
) -> None:
    """`family` is every generation of the intent's reference. The intent may repeat any."""
    first = family[0]
    if first.account_id != intent.account:
        difference = f"the account {first.account_id}"
    elif first.payment_reference != intent.payment and first.payment_id != payment_pk:
        difference = f"the payment {first.payment_reference}"
    elif all(each.money != intent.money for each in family):
        difference = f"the amount {family[-1].money.decimal} {first.currency}"
    elif all(each.provider_options != intent.provider_options for each in family):
        difference = "other provider options"
    else:
        return
    raise Conflict(
        "reference_taken",
        f"The reference {first.reference!r} is taken by a refund with {difference}.",
        field="reference",
    )


def replace_refund(
    *,
    refund_id: UUID,
    actor: User,
    money: Money | None = None,
    reason: str | None = None,
    provider_options: Mapping[str, Any] | None = None,
) -> Requested:
    """The next generation, with a new key and new approvals. What is left out carries over."""
    require_role(actor, Role.REQUESTER, Role.OPERATOR)

    def step(unit: UnitOfWork) -> Requested:
        old = unit.refund(refund_id)
        payment = unit.payment_of(old)
        require_theirs(why_not_theirs_to_replace(actor, payment.generations_of(old)))
        later = [each for each in payment.generations_of(old) if each.generation > old.generation]
        model = later[0] if later else old
        intent = make_intent(
            reference=old.reference,
            account=old.account_id,
            payment=old.payment_reference,
            money=money or model.money,
            reason=reason or old.reason,
            customer=old.customer,
            order=old.order,
            metadata=old.metadata,
            provider_options=model.provider_options
            if provider_options is None
            else provider_options,
        )
        if later:
            require_same_request(intent, later[:1])
            return Requested(later[0], is_new=False)
        if why := why_not_replaceable(payment, old):
            raise Conflict("not_replaceable", why)
        validate(intent)
        generation = old.generation + 1
        unit.audit(old, "replaced", actor=actor, after={"generation": generation})
        new = _add(
            unit,
            payment,
            intent,
            actor,
            generation=generation,
            on_behalf_of_id=old.on_behalf_of_id,
            least_approvals=_least_approvals_after(payment, old),
        )
        restores.after_requests(unit, [new])
        return Requested(new, is_new=True)

    return commit(step)


def _least_approvals_after(payment: PaymentAggregate, old: Refund) -> int:
    least = approval.approvals_to_replace(payment.generations_of(old))
    if f"{concerns.Concern.MORE_APPROVERS}:" in old.concerns:  # Its tier rose after its approval.
        return max(least, approval.approvals_needed(payment, old))
    return least


def why_not_replaceable(payment: PaymentAggregate, refund: Refund) -> str | None:
    family = payment.generations_of(refund)
    if refund.state not in REPLACEABLE:
        return f"A refund that is {spoken(refund.state)} cannot be replaced."
    if family[-1].pk != refund.pk:
        return "It has been replaced already."
    for other in family:
        if other.state not in REPLACEABLE:
            return f"An earlier try at this refund is {spoken(other.state)}."
    ids = {each.pk for each in family}
    for case in payment.cases:
        if case.kind in STILL_OWED and case.closed_by_id and case.refund_id in ids:
            if case.is_open:
                return f"A proposal to close its case as {spoken(case.resolution)} is waiting."
            return f"Its case was closed as {spoken(case.resolution)}."
    return restores.why_held(payment, refund)


def _add(
    unit: UnitOfWork,
    payment: PaymentAggregate,
    intent: Intent,
    actor: User,
    *,
    generation: int,
    **origin: Any,
) -> Refund:
    if len(payment.refunds) >= MAX_REFUNDS_OF_A_PAYMENT:
        message = (
            f"This payment has {MAX_REFUNDS_OF_A_PAYMENT} requests already, which is the limit."
        )
        raise Conflict("too_many_refunds", message, field="payment")
    refund = unit.add(
        Refund(
            reference=intent.reference,
            folded_reference=intent.folded_reference,
            generation=generation,
            key=derive_key(
                payment_id=intent.payment, reference=intent.reference, generation=generation
            ),
            account_id=intent.account,
            payment_reference=intent.payment,
            payment_id=payment.record.pk,
            amount_minor=intent.money.minor,
            currency=intent.money.currency,
            reason=intent.reason,
            order=intent.order,
            customer=intent.customer,
            metadata=intent.metadata,
            provider_options=intent.provider_options,
            requested_by_id=actor.pk,
            state=State.AWAITING_APPROVAL,
            state_since=unit.now,
            created_at=unit.now,
            **origin,
        )
    )
    after = {"state": refund.state, **audit.business_fields(refund)}
    unit.audit(refund, "requested", actor=actor, after=after)
    moves.announce(unit, refund)
    words = search_words(intent.reference, intent.order, intent.payment)
    unit.add(SearchEntry(refund_id=refund.pk, words=words))
    if names := search_words(intent.customer, payment.record.customer):
        unit.add(SearchEntry(refund_id=refund.pk, words=names, is_personal=True))
    # An import is one long transaction. Were it to approve, it would keep the day's total locked.
    is_left_to_worker = payment.capabilities.has_lookup or refund.batch_id is not None
    if payment.capabilities.has_lookup or (refund.batch_id and not refund.least_approvals):
        schedule.at_once(unit, refund)
    evidence.settle(unit, payment)  # After a restore, the provider may hold this very refund.
    if not is_left_to_worker:
        approving.approve_by_policy(unit, refund)
    return refund
