"""Tells a requester, before they request, which rules and limits would apply."""

from typing import Any

from refunds import clock, configuration
from refunds.domain import approval, approvers
from refunds.domain.intent import Intent
from refunds.domain.states import State
from refunds.domain.text import email_in
from refunds.models import Account, Payment, Refund, User
from refunds.queries import approvals
from refunds.services.requesting import find_person
from refunds.store import concerns, limits
from refunds.store.payment_aggregate import PaymentAggregate, read_payments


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
    draft.past_limits = limits.passed_by(payment, draft, in_memory=[payment])
    if not (sentences := concerns.rule_sentences(payment, draft)):
        return {}
    with_draft = PaymentAggregate(
        payment.account, payment.record, [*payment.refunds, draft], payment.provider_refunds
    )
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
