"""Gives an account another name, with all of its records."""

import pgtrigger
from django.db import connection, transaction
from django.db.models import ForeignObjectRel, Value
from django.db.models.functions import Concat, Substr

from refunds import configuration
from refunds.domain.errors import Conflict, InvalidInput
from refunds.models import Account, Case, JournalEntry, PeriodSums
from refunds.queries.account_names import NAMES_TRAIL, former_names
from refunds.store import cases
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork, read_account

# The subject of a case about a whole account is one of these, the name, and perhaps more.
_SUBJECT_KINDS = ("account", "ledger", "sweep", "notice", "report-rows")


def rename_account(*, old: str, new: str) -> bool:
    """No other process may be using the database. Gives False if it was done already.

    Audit entries keep the name that they were signed with, and a signed entry links the two.
    """
    if former_names().get(old) == new:
        return False
    with transaction.atomic():
        _require_config(read_account(old), new)
        if Account.objects.filter(pk=new).exists():
            _remove_unused(new)
        # Only the name changes, in rows that are otherwise never updated.
        with pgtrigger.ignore():
            Account.objects.filter(pk=old).update(name=new)
            for relation in _relations():
                rows = relation.related_model._base_manager.filter(**{relation.field.name: old})
                rows.update(**{relation.field.name: new})
            for kind in _SUBJECT_KINDS:
                before, after = f"{kind}:{old}", f"{kind}:{new}"
                rest = Substr("subject", len(before) + 1)
                named = Case.objects.filter(account=new, subject__regex=f"^{before}(:|$)")
                named.update(subject=Concat(Value(after), rest))
        PeriodSums.objects.all().delete()  # They hold the name. A job stores them again.
        connection.check_constraints()

        def step(unit: UnitOfWork) -> None:
            unit.audit(NAMES_TRAIL, "account_renamed", before={"name": old}, after={"name": new})
            unit.lock_account(new).is_configured = True

        commit(step)
    return True


def _require_config(account: Account, new: str) -> None:
    old, configured = account.name, configuration.current().accounts
    if old in configured or new not in configured:
        raise InvalidInput(
            "bad_config", f"First change [accounts.{old}] to [accounts.{new}] in config.toml."
        )
    if (holder := former_names().get(new, old)) != old:
        raise Conflict("name_taken", f"{new} is a former name of {holder}. Choose another.")
    if configured[new].provider != account.provider:
        raise InvalidInput(
            "bad_config", f"{old} is at {account.provider}, and accounts.{new} is not."
        )
    default = f"{old} clearing"
    is_booked = JournalEntry.objects.filter(account=old, credit_account=default).exists()
    if is_booked and configured[new].clearing_account is None:
        raise InvalidInput(
            "bad_config",
            f'The journal has entries in "{default}", a default that follows the name. To keep '
            f'them in one place, first add to [accounts.{new}]: clearing_account = "{default}"',
        )


def _remove_unused(name: str) -> None:
    """A command, or a start with no refund open, has added the new name as an account."""
    for relation in _relations():
        model = relation.related_model
        rows = model._base_manager.filter(**{relation.field.name: name})
        if model._meta.model_name == "sweep":  # Only a place in the provider's lists.
            rows.delete()
        elif model is not Case and rows.exists():
            raise Conflict(
                "name_taken",
                f"{name} has records of its own ({model._meta.verbose_name_plural}), and two "
                "accounts cannot be merged. Nothing was changed.",
            )

    def step(unit: UnitOfWork) -> None:
        for pk in Case.objects.filter(account=name, closed_at=None).values_list("pk", flat=True):
            cases.end_case(unit, unit.lock(Case, pk), why="Another account has taken its name.")

    commit(step)
    with connection.cursor() as cursor:  # Its closed cases pass to the account that takes the name.
        cursor.execute("DELETE FROM refunds_account WHERE name = %s", [name])


def _relations() -> list[ForeignObjectRel]:
    fields = Account._meta.get_fields(include_hidden=True)
    return [field for field in fields if isinstance(field, ForeignObjectRel)]
