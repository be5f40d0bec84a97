"""The journal: one entry when money leaves, and one when it comes back."""

import hashlib
from datetime import timedelta

from django.db.models import Q, QuerySet

from refunds import clock, configuration
from refunds.domain.config.posting import PostingSettings
from refunds.domain.evidence import Status
from refunds.domain.states import State
from refunds.models import Account, EntryKind, JournalEntry, LedgerPosting, ProviderRefund, Refund
from refunds.queries.account_names import names_of
from refunds.transitions.payment_file import PaymentFile
from refunds.transitions.unit import Unit


def post(unit: Unit, kind: EntryKind, *, made: ProviderRefund, refund: Refund | None) -> None:
    file = unit.file_of(made)
    if file.capabilities.keeps_own_ledger:
        return
    if refund and kind == EntryKind.REFUND:
        unit.newly_paid.setdefault(made.account_id, []).append(made.provider_id)
    debit = file.settings.refunds_account
    credit = file.settings.clearing_account or f"{file.account.name} clearing"
    if kind == EntryKind.REVERSAL:
        debit, credit = credit, debit
    happened_on = posted_on = clock.local_date(made.changed_at)
    if file.account.closed_through:
        posted_on = max(happened_on, file.account.closed_through + timedelta(days=1))
    entry = unit.add(
        JournalEntry(
            kind=kind,
            account_id=made.account_id,
            refund_id=refund.pk if refund else None,
            provider_refund_id=made.pk,
            observation_id=made.observation_id,
            debit_account=debit,
            credit_account=credit,
            amount_minor=made.amount_minor,
            currency=made.currency,
            happened_on=happened_on,
            posted_on=posted_on,
            created_at=unit.now,
        )
    )
    if posting := configuration.current().ledger_posting:
        _queue_posting(unit, entry, posting, made=made, refund=refund)


def _queue_posting(
    unit: Unit,
    entry: JournalEntry,
    settings: PostingSettings,
    *,
    made: ProviderRefund,
    refund: Refund | None,
) -> None:
    """The key comes from the intent, so that a restored database posts nothing twice."""
    # An account's first name, so that renaming it changes no key.
    subject = refund.key if refund else f"{names_of(made.account_id)[0]}:{made.provider_id}"
    earlier = LedgerPosting.objects.filter(subject=subject, entry__kind=entry.kind).count()
    digest = hashlib.sha256(f"{subject}\n{entry.kind}\n{earlier}".encode()).hexdigest()
    facts = {
        "amount": str(entry.amount_minor),
        "currency": entry.currency,
        "account": entry.account_id,
        "reference": refund.reference if refund else made.provider_id,
        "payment": unit.file_of(made).payment.provider_id,
        "provider_refund_id": made.provider_id,
    }
    unit.add(
        LedgerPosting(
            entry_id=entry.pk,
            ledger_account_id=settings.to,
            subject=subject,
            key=f"refund-desk-{digest[:32]}",
            facts=facts,
            posted=max(made.changed_at, clock.start_of(entry.posted_on)),
            next_try_at=unit.now,
        )
    )


def book_accepted(unit: Unit, file: PaymentFile) -> None:
    """Keep the books true for refunds that the desk did not ask for, once people accept them."""
    for made in file.provider_refunds:
        if made.is_accepted or made.is_booked:
            is_booked_as_ours = any(file.proof_of(refund) is made for refund in file.refunds)
            has_left = made.is_live and made.status == Status.SUCCEEDED
            is_due = made.is_accepted and has_left and not is_booked_as_ours
            if is_due and not made.is_booked:
                counted = Q(is_booked=True) | Q(refund__state=State.SUCCEEDED)
                twins = _under_other_names(file.account, [made.provider_id])
                is_due = not twins.filter(counted).exists()
            set_booked(unit, made, is_due)


def take_over_from_other_names(unit: Unit) -> None:
    """A refund of ours that another account took for an outside one is booked here alone."""
    for name, provider_ids in unit.newly_paid.items():
        account, configured = unit.account(name), configuration.current().accounts.values()
        if sum(each.provider == account.provider for each in configured) < 2:
            continue
        twins = _under_other_names(account, provider_ids).filter(is_booked=True)
        for payment_pk, provider_id in twins.values_list("payment", "provider_id"):
            if twin := unit.file(payment_pk).provider_refund(provider_id):
                set_booked(unit, twin, False)


def _under_other_names(account: Account, provider_ids: list[str]) -> QuerySet[ProviderRefund]:
    same = ProviderRefund.objects.filter(
        provider_id__in=provider_ids, account__provider=account.provider
    )
    return same.exclude(account=account)


def set_booked(unit: Unit, made: ProviderRefund, is_booked: bool) -> None:
    if is_booked != made.is_booked:
        made.is_booked = is_booked
        post(unit, EntryKind.REFUND if is_booked else EntryKind.REVERSAL, made=made, refund=None)
