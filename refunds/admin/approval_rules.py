"""Tells a requester, before they request, which rules and limits would apply."""

from copy import copy
from typing import Any

from refunds import clock, configuration
from refunds.domain import approval, approvers, replacing
from refunds.domain.intent import Intent
from refunds.domain.money import Money
from refunds.domain.states import State
from refunds.domain.text import email_in
from refunds.models import Account, Payment, Refund, User
from refunds.queries import approvals
from refunds.services.requesting import find_person
from refunds.store import limits
from refunds.store.payment_aggregate import PaymentAggregate, read_payments

_CARRIED_OVER = (
    *("account_id", "reason_code", "customer", "customer_email"),
    *("on_behalf_of_id", "on_behalf_of_email"),
)


def preview(intent: Intent, actor: User, payment: PaymentAggregate | None) -> dict[str, Any]:
    """`payment` is None where it could not be read. Nothing is stored or reserved."""
    settings = configuration.current().approval
    if not settings.rules and not settings.limits:
        return {}
    payment = payment or _as_stored(intent)
    draft = Refund(
        folded_reference=intent.folded_reference,
        generation=1,
        account_id=intent.account,
        amount_minor=intent.money.minor,
        currency=intent.money.currency,
        reason_code=intent.reason_code,
        customer=intent.customer,
        customer_email=intent.customer_email,
        requested_by=actor,
        on_behalf_of=find_person(intent.on_behalf_of) if intent.on_behalf_of else None,
        on_behalf_of_email=email_in(intent.on_behalf_of),
        state=State.AWAITING_APPROVAL,
        created_at=clock.now(),
    )
    return _rules_for(payment, draft)


def preview_next_try(
    payment: PaymentAggregate, old: Refund, money: Money, actor: User, *, is_rest: bool = False
) -> dict[str, Any]:
    """For a replacement of `old` on the same payment, or for the rest of what it left unpaid."""
    settings = configuration.current().approval
    if not settings.rules and not settings.limits:
        return {}
    least = replacing.approvals_for_rest if is_rest else replacing.approvals_for_replacement
    draft = Refund(
        folded_reference="" if is_rest else old.folded_reference,
        generation=1 if is_rest else old.generation + 1,
        rest_of=old.debt if is_rest else old.rest_of,
        amount_minor=money.minor,
        currency=money.currency,
        requested_by=actor,
        least_approvals=least(payment, old),
        state=State.AWAITING_APPROVAL,
        created_at=clock.now(),
        **{name: getattr(old, name) for name in _CARRIED_OVER},
    )
    return _rules_for(payment, draft) | {"previewed": money}


def _rules_for(payment: PaymentAggregate, draft: Refund) -> dict[str, Any]:
    draft.past_limits = limits.passed_by(payment, draft)
    if not (sentences := approval.sentences(payment, draft)):
        return {}
    with_draft = copy(payment)
    with_draft.refunds = [*payment.refunds, draft]
    return {
        "rules": sentences,
        "approvals_needed": approval.approvals_needed(with_draft, draft),
        "why_stuck": approvers.why_stuck(with_draft, draft, approvals.approvers()),
    }


def _as_stored(intent: Intent) -> PaymentAggregate:
    record = Payment.objects.filter(account=intent.account, provider_id=intent.payment).first()
    if record is None:
        return PaymentAggregate(Account.objects.get(pk=intent.account), Payment())
    pk = record.same_as_id or record.pk
    return read_payments([pk])[pk]
