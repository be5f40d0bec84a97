"""Stores intents: new ones, the same one again, and the replacement of one that came to nothing."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any
from uuid import UUID

from refunds import audit, configuration
from refunds.domain import adjustments, decisions, reasons, replacing, rights
from refunds.domain.balance import balance_of, newest_own_try, tries_at
from refunds.domain.errors import Conflict, InvalidInput
from refunds.domain.identity import derive_key, fold_reference, next_key
from refunds.domain.intent import Intent, make_intent
from refunds.domain.merchants import is_another_accounts
from refunds.domain.money import Money
from refunds.domain.states import UNSENT, State
from refunds.domain.text import MAX_NAME_LENGTH, email_in
from refunds.models import Refund, User
from refunds.providers.registry import adapter_class
from refunds.services import approving
from refunds.store import evidence, limits, links, moves, restores, schedule
from refunds.store.commit import commit
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork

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
    to_replace: Collection[str] = (),
) -> list[Requested]:
    """In a fixed number of queries. The first intent that is refused refuses them all.

    `to_replace` is the folded references whose last try a corrected file is to replace.
    """
    rights.REQUEST.require(actor)
    for intent in intents:
        validate(intent)
    people = {name: find_person(name) for name in {i.on_behalf_of for i in intents} if name}
    taken = Refund.objects.filter(folded_reference__in=[i.folded_reference for i in intents])
    unit.lock_payments(set(taken.values_list("payment", flat=True)))
    ids_of: dict[str, list[str]] = defaultdict(list)
    for intent in intents:
        ids_of[intent.account].append(intent.payment)
    payments = {account: unit.payments_named(account, ids) for account, ids in ids_of.items()}
    known = {
        refund.folded_reference: refund for payment in unit.payments for refund in payment.refunds
    }
    results = []
    for intent in intents:
        payment = payments[intent.account][intent.payment]
        person = people.get(intent.on_behalf_of)
        origin: dict[str, Any] = {
            "on_behalf_of_id": person.pk if person else None,
            "on_behalf_of_email": email_in(intent.on_behalf_of),
            "batch_id": batch_id,
            "least_approvals": least_approvals,
        }
        if earlier := known.get(intent.folded_reference):
            may_replace = intent.folded_reference in to_replace
            results.append(
                _request_again(
                    unit, earlier, payment, intent, actor, origin, may_replace=may_replace
                )
            )
        else:
            refund = known[intent.folded_reference] = _add(unit, payment, intent, actor, **origin)
            results.append(Requested(refund, is_new=True))
    restores.after_requests(unit, [each.refund for each in results if each.is_new])
    return results


def _request_again(
    unit: UnitOfWork,
    earlier: Refund,
    named: PaymentAggregate,
    intent: Intent,
    actor: User,
    origin: dict[str, Any],
    *,
    may_replace: bool,
) -> Requested:
    family, pk = unit.payment_of(earlier).generations_of(earlier), named.record.pk
    old = family[-1]
    if may_replace and not replacing.why_row_is_left(
        unit.payment_of(old), old, intent, actor, payment_pk=pk
    ):
        return Requested(_add_replacement(unit, old, intent, actor, **origin), is_new=True)
    decisions.require_same_request(intent, family, payment_pk=pk)
    return Requested(old, is_new=False)


def validate(intent: Intent) -> None:
    """All that can be told with no database and no provider."""
    reasons.require_known(intent.reason_code, configuration.current().all_reason_codes)
    _validate_terms(intent)


def _validate_terms(intent: Intent) -> None:
    """Enough for another try, which keeps its reason code even if the config has dropped it."""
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


def find_person(name: str) -> User | None:
    """By user name or email address. None for the address of someone who is no user."""
    address = email_in(name)
    person = User.objects.filter(username__iexact=address or name).first()
    if person is None and address:
        return User.objects.filter(email__iexact=address).first()
    if person is None:
        message = f"There is no user {name!r}. For someone who is no user, give an email address."
        raise InvalidInput("unknown_user", message, field="on_behalf_of")
    return person


def replace_refund(
    *,
    refund_id: UUID,
    actor: User,
    account: str | None = None,
    payment: str | None = None,
    money: Money | None = None,
    reason: str | None = None,
    provider_options: Mapping[str, Any] | None = None,
) -> Requested:
    """The next generation, with a new key and new approvals. What is left out carries over."""
    rights.REPLACE.require(actor)

    def step(unit: UnitOfWork) -> Requested:
        old = unit.refund(refund_id)
        if refusal := decisions.why_not_replacer(unit.payment_of(old), old, actor):
            raise refusal
        family = unit.payment_of(old).generations_of(old)
        later = [each for each in family if each.generation > old.generation]
        model = later[0] if later else old
        options = model.provider_options if provider_options is None else provider_options
        intent = make_intent(
            reference=old.reference,
            account=model.account_id if account is None else account,
            payment=model.payment_reference if payment is None else payment,
            money=money
            or (model.money if later else adjustments.left_of(unit.payment_of(old), old)),
            reason=reason or old.reason,
            reason_code=old.reason_code,
            customer=old.customer,
            customer_email=old.customer_email,
            order=old.order,
            metadata=old.metadata,
            provider_options=options,
        )
        if later:
            decisions.require_same_request(intent, later[:1])
            return Requested(later[0], is_new=False)
        new = _add_replacement(unit, old, intent, actor, **_asked_for(old))
        restores.after_requests(unit, [new])
        return Requested(new, is_new=True)

    return commit(step)


def pay_the_rest(*, refund_id: UUID, actor: User, money: Money | None = None) -> Requested:
    """Requests a linked reference for what is outstanding, or for `money` if that is less."""
    rights.REPLACE.require(actor)

    def step(unit: UnitOfWork) -> Requested:
        refund = unit.refund(refund_id)
        paid = newest_own_try(unit.payment_of(refund), refund)
        payment = unit.payment_of(paid)
        last = tries_at(payment, paid)[-1]
        if refusal := decisions.why_not_replacer(payment, paid, actor):
            raise refusal
        if last.rest_of and last.state in UNSENT and money in (None, last.money):
            return Requested(last, is_new=False)
        balance = balance_of(payment, paid)
        amount = money or balance.money(balance.outstanding)
        if why := replacing.why_no_rest(payment, paid):
            raise Conflict("wrong_state", why)
        if why := adjustments.why_more_than_owed(payment, paid, amount, is_new=True):
            raise Conflict("more_than_owed", why, field="amount")
        intent = make_intent(
            reference=_name_for_rest(paid),
            account=paid.account_id,
            payment=paid.payment_reference,
            money=amount,
            reason=paid.reason,
            reason_code=paid.reason_code,
            customer=paid.customer,
            customer_email=paid.customer_email,
            order=paid.order,
            metadata=paid.metadata,
            provider_options=paid.provider_options,
        )
        _validate_terms(intent)
        unit.audit(paid, "rest_requested", actor=actor, after={"note": intent.reference})
        new = _add(
            unit,
            payment,
            intent,
            actor,
            rest_of=paid.folded_reference,
            **_asked_for(paid),
            least_approvals=replacing.approvals_for_rest(payment, paid),
        )
        restores.after_requests(unit, [new])
        return Requested(new, is_new=True)

    return commit(step)


def _asked_for(refund: Refund) -> dict[str, Any]:
    return {name: getattr(refund, name) for name in ("on_behalf_of_id", "on_behalf_of_email")}


def _name_for_rest(refund: Refund) -> str:
    """Derived, so that a restored database asks again under the same key."""
    stem = f"{refund.reference[: MAX_NAME_LENGTH // 2]}-rest"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    taken = Refund.objects.filter
    return next(name for name in names if not taken(folded_reference=fold_reference(name)).exists())


def _add_replacement(
    unit: UnitOfWork,
    old: Refund,
    intent: Intent,
    actor: User,
    *,
    least_approvals: int = 0,
    **origin: Any,
) -> Refund:
    before = unit.payment_of(old)
    _validate_terms(intent)
    payment = unit.payments_named(intent.account, [intent.payment])[intent.payment]
    if refusal := replacing.refusal_of(before, old, intent, actor, payment_pk=payment.record.pk):
        raise refusal
    own = replacing.approvals_for_replacement(before, old, is_corrected=payment is not before)
    least = max(least_approvals, own)
    unit.audit(old, "replaced", actor=actor, after={"generation": old.generation + 1})
    origin["rest_of"] = old.rest_of
    return _add(unit, payment, intent, actor, replaces=old, least_approvals=least, **origin)


def _add(
    unit: UnitOfWork,
    payment: PaymentAggregate,
    intent: Intent,
    actor: User,
    *,
    replaces: Refund | None = None,
    **origin: Any,
) -> Refund:
    if is_another_accounts(problem := payment.account.merchant_problem):
        raise Conflict("second_name", f"{intent.account} is stopped. {problem}", field="account")
    if len(payment.refunds) >= MAX_REFUNDS_OF_A_PAYMENT:
        message = (
            f"This payment has {MAX_REFUNDS_OF_A_PAYMENT} requests already, which is the limit."
        )
        raise Conflict("too_many_refunds", message, field="payment")
    refund = unit.add(
        Refund(
            reference=intent.reference,
            folded_reference=intent.folded_reference,
            generation=replaces.generation + 1 if replaces else 1,
            key=next_key(replaces.key)
            if replaces
            else derive_key(payment_id=intent.payment, reference=intent.reference, generation=1),
            account_id=intent.account,
            payment_reference=intent.payment,
            payment_id=payment.record.pk,
            amount_minor=intent.money.minor,
            currency=intent.money.currency,
            reason=intent.reason,
            reason_code=intent.reason_code,
            order=intent.order,
            customer=intent.customer,
            customer_email=intent.customer_email,
            metadata=intent.metadata,
            provider_options=intent.provider_options,
            requested_by_id=actor.pk,
            state=State.AWAITING_APPROVAL,
            state_since=unit.now,
            created_at=unit.now,
            **origin,
        )
    )
    if replaces and (before := unit.payment_of(replaces)) is not payment:
        links.join(before, payment)
    after = {"state": refund.state, **audit.business_fields(refund)}
    unit.audit(refund, "requested", actor=actor, after=after)
    moves.announce(unit, refund)
    # An import is one long transaction. Were it to approve, it would keep the day's total locked.
    is_left_to_worker = payment.capabilities.has_lookup or refund.batch_id is not None
    has_policy_to_apply = not refund.least_approvals or configuration.current().approval.limits
    if payment.capabilities.has_lookup or (refund.batch_id and has_policy_to_apply):
        schedule.at_once(unit, refund)
    evidence.settle(unit, payment)  # After a restore, the provider may hold this very refund.
    if not is_left_to_worker:
        approving.approve_by_policy(unit, refund)
    elif refund.batch_id is None:
        limits.review(unit, refund)
    return refund
