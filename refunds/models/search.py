"""What search reads. Apart from the refunds, so that a change of state rewrites no text index."""

import pgtrigger
from django.contrib.postgres.indexes import GinIndex
from django.db import models

from refunds.models.payment import ProviderRefund
from refunds.models.refund import Refund


class SearchEntry(models.Model):
    words = models.TextField()  # `domain.search.searchable`, which the trigger unaccents.
    # Their characters other than ASCII, in hex. pg_trgm sees no trigram in a name of two
    # characters nor, under the C locale, in any that is not ASCII.
    beyond_ascii = models.TextField(default="")
    amount = models.DecimalField(max_digits=19, decimal_places=4)  # In major units, as typed.

    class Meta:
        abstract = True


def _indexes(name: str) -> list[models.Index]:
    return [
        GinIndex(
            fields=["words", "beyond_ascii"],
            opclasses=["gin_trgm_ops", "gin_trgm_ops"],
            gin_pending_list_limit=256,  # In kB. Every search reads that list through.
            name=f"{name}_by_trigram",
        ),
        models.Index(fields=["amount"], name=f"{name}_by_amount"),
    ]


def _unaccented() -> pgtrigger.Trigger:
    return pgtrigger.Trigger(
        name="unaccented",
        when=pgtrigger.Before,
        operation=pgtrigger.Insert,
        func="""
            NEW.words = lower(unaccent(NEW.words) COLLATE "C");
            NEW.beyond_ascii = encode(
                convert_to(regexp_replace(NEW.words COLLATE "C", '[ -~]+', '', 'g'), 'UTF8'), 'hex'
            );
            RETURN NEW;
        """,
    )


class RefundSearchEntry(SearchEntry):
    refund = models.OneToOneField(
        Refund, models.PROTECT, primary_key=True, related_name="search_entry"
    )

    class Meta:
        indexes = _indexes("refund")
        triggers = [_unaccented()]


class OutsideSearchEntry(SearchEntry):
    provider_refund = models.OneToOneField(
        ProviderRefund, models.PROTECT, primary_key=True, related_name="search_entry"
    )

    class Meta:
        indexes = _indexes("outside_refund")
        triggers = [_unaccented()]
