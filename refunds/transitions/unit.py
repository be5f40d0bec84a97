"""One commit in the making: the rows it has locked, and the rows it will write."""

from collections.abc import Collection
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model

from refunds import audit, clock
from refunds.domain.errors import NotFound
from refunds.models import Account, AuditEntry, Case, Payment, ProviderRefund, Refund, SystemTrail
from refunds.transitions.payment_file import PaymentFile
from refunds.transitions.writer import Writer

Row = TypeVar("Row", bound=Model)


def _select(model: type[Row], condition: str, *values: Any) -> list[Row]:
    """In SQL, because building a queryset costs every commit more than running it does."""
    sql = f"SELECT * FROM {model._meta.db_table} WHERE {condition}"
    return list(model._default_manager.raw(sql, list(values)))


def read_account(name: str) -> Account:
    for account in _select(Account, "name = %s", name):
        return account
    raise NotFound("not_found", f"There is no account {name[:70]!r}.")


class Unit:
    """Change a row by assigning to it. Nothing is written before the commit, so never `save`."""

    def __init__(self, *, is_retry: bool) -> None:
        self.is_retry = is_retry
        self.now = clock.now()
        self.writer = Writer()
        self.wake: set[str] = set()
        self.newly_paid: dict[str, list[str]] = {}  # The provider's ids, by account.
        self._files: dict[UUID, PaymentFile] = {}
        self._files_by_name: dict[tuple[str, str], PaymentFile] = {}
        self._refunds: dict[UUID, Refund] = {}
        self._accounts: dict[str, Account] = {}
        self._locked: dict[tuple[type[Model], object], Any] = {}

    @property
    def files(self) -> list[PaymentFile]:
        return list(dict.fromkeys(self._files.values()))

    @property
    def locked_accounts(self) -> list[Account]:
        return [row for row in self._locked.values() if isinstance(row, Account)]

    def refund(self, refund_id: UUID) -> Refund:
        self.lock_refunds([refund_id])
        if refund_id not in self._refunds:
            raise NotFound("not_found", "There is no such refund.")
        return self._refunds[refund_id]

    def file_of(self, row: Refund | ProviderRefund) -> PaymentFile:
        return self.file(row.payment_id)

    def file(self, payment_pk: UUID) -> PaymentFile:
        self.lock_payments([payment_pk])
        return self._files[payment_pk]

    def lock_refunds(self, refund_ids: Collection[UUID]) -> None:
        if missing := [pk for pk in refund_ids if pk not in self._refunds]:
            of_refunds = "SELECT payment_id FROM refunds_refund WHERE id = ANY(%s)"
            self._open_files(f"id = ANY(ARRAY({of_refunds}))", missing)

    def lock_payments(self, payment_pks: Collection[UUID]) -> None:
        if missing := [pk for pk in payment_pks if pk not in self._files]:
            self._open_files("id = ANY(%s)", missing)

    def files_named(self, account: str, provider_ids: Collection[str]) -> dict[str, PaymentFile]:
        """By the provider's id of each payment. One that the desk never heard of is created."""
        known = self._files_by_name
        if missing := {name for name in provider_ids if (account, name) not in known}:
            self._open_files("account_id = %s AND provider_id = ANY(%s)", account, list(missing))
        for name in provider_ids:
            if (account, name) not in known:
                payment = self.add(Payment(account_id=account, provider_id=name))
                self._register(payment, PaymentFile(self.account(account), payment))
        return {name: known[account, name] for name in provider_ids}

    def merge(self, alias: PaymentFile, into: PaymentFile) -> None:
        """Two ids turned out to name one payment, which must have one lock and one limit."""
        rows: list[Refund | ProviderRefund | Case] = [
            *alias.refunds,
            *alias.provider_refunds,
            *alias.cases,
        ]
        for row in rows:
            row.payment_id = into.payment.pk
        into.refunds += alias.refunds
        into.provider_refunds += alias.provider_refunds
        into.cases += alias.cases
        into.payment.disputed |= alias.payment.disputed
        into.payment.customer_erased |= alias.payment.customer_erased
        alias.payment.same_as_id = into.payment.pk
        self._register(alias.payment, into)

    def account(self, name: str) -> Account:
        """Not locked, so that an account's refunds do not queue behind each other."""
        if name not in self._accounts:
            self._accounts[name] = read_account(name)
        return self._accounts[name]

    def lock_account(self, name: str) -> Account:
        account = self.account(name)
        if (Account, name) not in self._locked:
            account.refresh_from_db(from_queryset=Account.objects.select_for_update(no_key=True))
            self.writer.track(account)
            self._locked[Account, name] = account
        return account

    def lock(self, model: type[Row], pk: object, *, create: bool = False) -> Row:
        """For a row that belongs to no payment's file. Take it after any payment."""
        if (model, pk) not in self._locked:
            row = model._default_manager.select_for_update(no_key=True).filter(pk=pk).first()
            if row is not None:
                self.writer.track(row)
            elif create:
                row = self.add(model(pk=pk))
            else:
                raise NotFound("not_found", f"There is no such {model._meta.verbose_name}.")
            self._locked[model, pk] = row
        locked: Row = self._locked[model, pk]
        return locked

    def add(self, row: Row) -> Row:
        self.writer.add(row)
        if isinstance(row, Refund):
            self._refunds[row.pk] = row
            self.file_of(row).refunds.append(row)
        elif isinstance(row, ProviderRefund):
            self.file_of(row).provider_refunds.append(row)
        elif isinstance(row, Case) and row.payment_id:
            self.file(row.payment_id).cases.append(row)
        return row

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
        self.writer.add(entry)

    def _open_files(self, condition: str, *values: Any) -> None:
        locked = _select(Payment, f"{condition} ORDER BY id FOR NO KEY UPDATE", *values)
        payments = [payment for payment in locked if payment.pk not in self._files]
        fresh = [payment for payment in payments if payment.same_as_id is None]
        for payment in fresh:
            self.writer.track(payment)
            self._register(payment, PaymentFile(self.account(payment.account_id), payment))
        if fresh:
            self._fill_files([payment.pk for payment in fresh])
        for alias in payments:
            if alias.same_as_id is not None:
                self._register(alias, self.file(alias.same_as_id))
        self.now = clock.now()  # The wait for a lock takes time.

    def _fill_files(self, pks: list[UUID]) -> None:
        theirs = "payment_id = ANY(%s) ORDER BY id"
        for refund in _select(Refund, f"{theirs} FOR NO KEY UPDATE", pks):
            self.writer.track(refund)
            self._refunds[refund.pk] = refund
            self._files[refund.payment_id].refunds.append(refund)
        for made in _select(ProviderRefund, theirs, pks):
            self.writer.track(made)
            self._files[made.payment_id].provider_refunds.append(made)
        for case in _select(Case, theirs, pks):
            self.writer.track(case)
            if case.payment_id:
                self._files[case.payment_id].cases.append(case)

    def _register(self, payment: Payment, file: PaymentFile) -> None:
        self._files[payment.pk] = file
        self._files_by_name[payment.account_id, payment.provider_id] = file
