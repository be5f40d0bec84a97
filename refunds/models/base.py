"""What the desk's tables share."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

import pgtrigger
from django.db import models
from uuid_utils.compat import uuid7

from refunds.domain.money import Money


def new_id() -> UUID:
    """Made here, so that related rows go out in one statement. It sorts by time."""
    return uuid7()


class Record(models.Model):
    id = models.UUIDField(primary_key=True, default=new_id, editable=False)

    class Meta:
        abstract = True


class Amount(models.Model):
    amount_minor = models.BigIntegerField()
    currency = models.CharField(max_length=3)

    class Meta:
        abstract = True

    @property
    def money(self) -> Money:
        return Money(self.amount_minor, self.currency)


def append_only() -> Any:
    return pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)


def never_deleted() -> Any:
    return pgtrigger.Protect(name="never_deleted", operation=pgtrigger.Delete)


def one_of(field: str, values: Iterable[str], *, name: str) -> models.CheckConstraint:
    allowed = [str(value) for value in values]
    return models.CheckConstraint(condition=models.Q(**{f"{field}__in": allowed}), name=name)
