"""One commit in the making: the rows it has locked, and the rows it will write."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model

from refunds import audit, clock
from refunds.domain.errors import NotFound
from refunds.models import (
    Account,
    AuditEntry,
    Balance,
    Case,
    DailyTotal,
    Payment,
    ProviderRefund,
    Refund,
    SystemTrail,
)
from refunds.store import links, statements
from refunds.store.change_tracker import ChangeTracker
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.statements import columns_of, fields_of, instance

Row = TypeVar("Row", bound=Model)

# Each refund with its reference's balance, so that a commit needs no query for that.
_REFUNDS = f"""
    SELECT {columns_of(Refund)}, refunds_balance.* FROM refunds_refund LEFT JOIN LATERAL (
        SELECT {columns_of(Balance)} FROM refunds_balance
        WHERE folded_reference = refunds_refund.folded_reference LIMIT 1
    ) refunds_balance ON true
    WHERE refunds_refund.payment_id = ANY(%s)
    ORDER BY refunds_refund.id FOR NO KEY UPDATE OF refunds_refund
"""
_NAMED = "account_id = %s AND provider_id = ANY(%s)"


def read_account(name: str) -> Account:
    for account in statements.select(Account, "name = %s", name, prepare=True):
        return account
    raise NotFound("not_found", f"There is no account {name[:70]!r}.")


class UnitOfWork:
    """Change a row by assigning to it. Nothing is written before the commit, so never `save`."""

    def __init__(self, *, is_retry: bool, by_key: bool) -> None:
        self.is_retry = is_retry
        self.by_key = by_key
        self.now = clock.now()
        self.changes = ChangeTracker()
        self.has_limits_lock = False
        self.wake: set[str] = set()
        self.newly_paid: dict[str, list[str]] = {}  # The provider's ids, by account.
        self.balances: dict[str, Balance] = {}  # By folded reference.
        self._payments: dict[UUID, PaymentAggregate] = {}
        self._payments_by_name: dict[tuple[str, str], PaymentAggregate] = {}
        self._names_asked: set[tuple[str, str]] = set()
        self._refunds: dict[UUID, Refund] = {}
        self._stems_followed: set[str] = set()
        self._accounts: dict[str, Account] = {}
        self._locked: dict[tuple[type[Model], object], Any] = {}

    @property
    def payments(self) -> list[PaymentAggregate]:
        return list(dict.fromkeys(self._payments.values()))

    @property
    def size(self) -> tuple[int, int]:
        """How many payments and refunds it holds."""
        return len(set(self._payments.values())), len(self._refunds)

    @property
    def locked_accounts(self) -> list[Account]:
        return [row for row in self._locked.values() if isinstance(row, Account)]

    def refund(self, refund_id: UUID) -> Refund:
        if refund_id not in self._refunds:
            self.lock_refunds([refund_id])
        if refund_id not in self._refunds:
            raise NotFound("not_found", "There is no such refund.")
        return self._refunds[refund_id]

    def payment_of(self, row: Refund | ProviderRefund) -> PaymentAggregate:
        return self.payment(row.payment_id)

    def payment(self, payment_pk: UUID) -> PaymentAggregate:
        if payment_pk not in self._payments:
            self.lock_payments([payment_pk])
        return self._payments[payment_pk]

    def lock_refunds(self, refund_ids: Collection[UUID]) -> None:
        if missing := [pk for pk in refund_ids if pk not in self._refunds]:
            of_refunds = "SELECT payment_id FROM refunds_refund WHERE id = ANY(%s)"
            self._load_payments(f"id = ANY(ARRAY({of_refunds}))", missing)

    def lock_payments(self, payment_pks: Collection[UUID]) -> None:
        if missing := [pk for pk in payment_pks if pk not in self._payments]:
            self._load_payments("id = ANY(%s)", missing)

    def payments_named(
        self, account: str, provider_ids: Collection[str]
    ) -> dict[str, PaymentAggregate]:
        """By the provider's id of each payment. One that the desk never heard of is created."""
        found = self.find_payments(account, provider_ids)
        for name in provider_ids:
            if name not in found:
                payment = self.add(Payment(account_id=account, provider_id=name))
                found[name] = PaymentAggregate(self.account(account), payment)
                self._register(payment, found[name])
        return {name: found[name] for name in provider_ids}

    def find_payments(
        self, account: str, provider_ids: Collection[str]
    ) -> dict[str, PaymentAggregate]:
        """Those that exist. A commit asks the database about each id once."""
        known, names = self._payments_by_name, {(account, name) for name in provider_ids}
        if missing := {name for name in names if name not in known} - self._names_asked:
            self._names_asked |= missing
            self._load_payments(_NAMED, account, [name for _, name in missing])
        return {name: known[account, name] for name in provider_ids if (account, name) in known}

    def merge(self, alias: PaymentAggregate, into: PaymentAggregate) -> None:
        """Two ids turned out to name one payment, which must have one lock and one limit."""
        for rows in (alias.refunds, alias.provider_refunds, alias.cases):
            for row in rows:
                row.payment_id = into.record.pk
        into.adjustments.extend(alias.adjustments)
        into.refunds += alias.refunds
        into.provider_refunds += alias.provider_refunds
        into.cases += alias.cases
        into.record.disputed |= alias.record.disputed
        into.record.lost_refusals = alias.record.lost_refusals | into.record.lost_refusals
        into.record.customer_erased |= alias.record.customer_erased
        alias.record.same_as_id = into.record.pk
        into.record.is_linked |= alias.record.is_linked
        self._register(alias.record, into)
        self.link_payments()

    def link_payments(self) -> None:
        """Lock every payment that shares a stem with one of these, and let each see the others."""
        if stems := links.stems_to_follow(self.payments) - self._stems_followed:
            self._stems_followed |= stems
            self.lock_payments(links.payments_with(stems))
        if self._stems_followed:
            links.link(self.payments)

    def account(self, name: str) -> Account:
        """Not locked, so that an account's refunds do not queue behind each other."""
        if name not in self._accounts:
            self._accounts[name] = read_account(name)
        return self._accounts[name]

    def lock_account(self, name: str) -> Account:
        account = self.account(name)
        if (Account, name) not in self._locked:
            account.refresh_from_db(from_queryset=Account.objects.select_for_update(no_key=True))
            self.changes.track(account)
            self._locked[Account, name] = account
        return account

    def lock_daily_total(self, currency: str, moment: datetime) -> DailyTotal:
        return self.lock(DailyTotal, f"{currency} {clock.local_date(moment)}", create=True)

    def lock(self, model: type[Row], pk: object, *, create: bool = False) -> Row:
        """For a row that belongs to no payment. Take it after any payment."""
        if (model, pk) not in self._locked:
            row = model._default_manager.select_for_update(no_key=True).filter(pk=pk).first()
            if row is not None:
                self.changes.track(row)
            elif create:
                row = self.add(model(pk=pk))
            else:
                raise NotFound("not_found", f"There is no such {model._meta.verbose_name}.")
            self._locked[model, pk] = row
        locked: Row = self._locked[model, pk]
        return locked

    def add(self, row: Row) -> Row:
        self.changes.add(row)
        self._attach_to_payment(row)
        return row

    def _attach_to_payment(self, row: Model) -> None:
        if isinstance(row, Refund):
            self._refunds[row.pk] = row
            self.payment_of(row).refunds.append(row)
        elif isinstance(row, ProviderRefund):
            self.payment_of(row).provider_refunds.append(row)
        elif isinstance(row, Case) and row.payment_id:
            self.payment(row.payment_id).cases.append(row)

    def start_trail(self, subject: str) -> None:
        """For a subject that this commit makes, so that `audit` need not look for its chain."""
        self._locked[SystemTrail, subject] = self.add(SystemTrail(pk=subject))

    def audit(
        self,
        subject: Refund | str,
        action: str,
        *,
        actor: object = audit.DESK,
        before: dict[str, Any] | None = None,
        after: dict[str, Any] | None = None,
    ) -> None:
        """A subject other than a refund is written "kind:name". Values are JSON with no floats."""
        entry = AuditEntry(
            actor=str(actor),
            action=action,
            before=before or {},
            after=after or {},
            created_at=self.now,
        )
        if isinstance(subject, Refund):
            subject.updated_at = self.now
            audit.append(subject, entry)
        else:
            audit.append(self.lock(SystemTrail, subject, create=True), entry)
        self.changes.add(entry)

    def _select(self, model: type[Row], condition: str, *values: Any) -> list[Row]:
        return statements.select(model, condition, *values, prepare=self.by_key)

    def _load_payments(self, condition: str, *values: Any) -> None:
        locked = self._select(Payment, f"{condition} ORDER BY id FOR NO KEY UPDATE", *values)
        payments = [payment for payment in locked if payment.pk not in self._payments]
        fresh = [payment for payment in payments if payment.same_as_id is None]
        for payment in fresh:
            self.changes.track(payment)
            self._register(payment, PaymentAggregate(self.account(payment.account_id), payment))
        if fresh:
            self._load_rows([payment.pk for payment in fresh])
        for alias in payments:
            if alias.same_as_id is not None:
                self._register(alias, self.payment(alias.same_as_id))
        self.link_payments()
        self.now = clock.now()  # The wait for a lock takes time.

    def _load_rows(self, pks: list[UUID]) -> None:
        theirs = "payment_id = ANY(%s) ORDER BY id"
        refunds, width = [], len(fields_of(Refund))
        for values in statements.fetch(_REFUNDS, [pks], prepare=self.by_key):
            refund, balance = instance(Refund, values[:width]), instance(Balance, values[width:])
            refunds.append(refund)
            if balance.id and refund.folded_reference not in self.balances:
                self.changes.track(self.balances.setdefault(refund.folded_reference, balance))
        provider_refunds = self._select(ProviderRefund, theirs, pks)
        for row in (*refunds, *provider_refunds, *self._select(Case, theirs, pks)):
            self.changes.track(row)
            self._attach_to_payment(row)
        for pk in pks:
            for adjustment in self._payments[pk].adjustments:
                self.changes.track(adjustment)

    def _register(self, record: Payment, payment: PaymentAggregate) -> None:
        self._payments[record.pk] = payment
        self._payments_by_name[record.account_id, record.provider_id] = payment
