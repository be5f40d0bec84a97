"""Each package's CSV: its columns, its limits, and a journal's line in it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import lru_cache

from django.db.models import Q
from django.utils import dateformat

from reconciliation.general_ledger.journals import Journal
from refunds import configuration
from refunds.domain.errors import InvalidInput
from refunds.domain.money import EXPONENTS, Money
from refunds.spreadsheets.writing import Cell

_CENT = Decimal("0.01")
_TOO_LARGE = 10**10
# Any entry that `_in_cents` could refuse is among these.
MAY_NOT_FIT = Q(amount_minor__gte=_TOO_LARGE) | Q(
    currency__in=[code for code, decimals in EXPONENTS.items() if decimals > 2]
)
_LEADING_CODE = re.compile(r"[0-9][0-9A-Za-z.-]{0,9}(?= |$)")


@dataclass(frozen=True, slots=True)
class Layout:
    header: tuple[str, ...]
    row: Callable[[Journal, str, Money], list[Cell]]  # Given a line's account name and amount.
    most_lines: int | None = None  # In a file, with its header.
    has_currency: bool = True  # If not, each currency needs files of its own.


def code_of(name: str) -> str | None:
    """From the config, or else the number that the name begins with, as "4900 Returns" does."""
    leading = _LEADING_CODE.match(name)
    codes = configuration.current().journal_export.account_codes
    return codes.get(name) or (leading[0] if leading else None)


def _csv(journal: Journal, name: str, money: Money) -> list[Cell]:
    return [
        *(journal.number, journal.posted_on, name, *_two_columns(money.major), journal.currency),
        *(journal.description, journal.reference, journal.account, journal.happened_on),
    ]


def _xero(journal: Journal, name: str, money: Money) -> list[Cell]:
    # Xero joins the lines that share a narration and a date, so the narration has the number.
    return [
        f"{journal.number} {journal.currency} {journal.memo}",
        _in_english(journal.posted_on),
        journal.memo,
        code_of(name) or name,
        configuration.current().journal_export.xero_tax_rate,
        _in_cents(journal, money),
    ]


@lru_cache(maxsize=1)  # Journals come day by day.
def _in_english(day: date) -> str:
    return dateformat.format(day, "d M Y")


def _quickbooks(journal: Journal, name: str, money: Money) -> list[Cell]:
    day, memo = f"{journal.posted_on:%m/%d/%Y}", f"{journal.currency} {journal.memo}"
    return [journal.number, day, name, memo, *_two_columns(_in_cents(journal, money))]


def _netsuite(journal: Journal, name: str, money: Money) -> list[Cell]:
    settings = configuration.current().journal_export
    return [
        *(journal.number, f"{journal.posted_on:%m/%d/%Y}", settings.netsuite_subsidiary),
        *(journal.currency, settings.account_codes.get(name, name)),
        *(*_two_columns(_in_cents(journal, money)), journal.memo),
    ]


def _two_columns(amount: Decimal) -> tuple[Cell, Cell]:
    return (amount, None) if amount > 0 else (None, -amount)


def _in_cents(journal: Journal, money: Money) -> Decimal:
    """The packages would round a third decimal, and NetSuite takes ten digits."""
    cents = money.major.quantize(_CENT)
    if cents != money.major or abs(cents) >= _TOO_LARGE:
        raise InvalidInput(
            "does_not_fit",
            f"Journal {journal.number} of {journal.posted_on} has a line of {money}. This format "
            "takes ten digits and two decimals, and the desk never rounds. Use csv or beancount.",
        )
    return cents


CSV = Layout(
    (
        *("Journal No", "Journal Date", "Account", "Debits", "Credits", "Currency"),
        *("Description", "Reference", "Provider Account", "Provider Date"),
    ),
    _csv,
)
LAYOUTS = {
    "csv": CSV,
    "xero": Layout(
        ("*Narration", "*Date", "Description", "*AccountCode", "*TaxRate", "*Amount"),
        _xero,
        most_lines=300,
        has_currency=False,
    ),
    "quickbooks": Layout(
        ("Journal No.", "Journal Date", "Account Name", "Description", "Debits", "Credits"),
        _quickbooks,
        most_lines=999,
        has_currency=False,
    ),
    "netsuite": Layout(
        ("External ID", "Date", "Subsidiary", "Currency", "Account", "Debit", "Credit", "Memo"),
        _netsuite,
        most_lines=25_000,
    ),
}


def rows(layout: Layout, journal: Journal) -> list[list[Cell]]:
    return [layout.row(journal, account.name, money) for account, money in journal.lines]
