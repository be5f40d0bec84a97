"""A complete beancount file: accounts, opening balances, journals and balance assertions."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta

from reconciliation.close.period import Period
from reconciliation.general_ledger import journals
from reconciliation.general_ledger.journals import Journal, LedgerAccount
from refunds.domain.journal import Ledger
from refunds.domain.money import Money

OPENING = "Equity:Opening-balances"
_CLEARING = "Assets:Clearing"
_ROOTS = {
    Ledger.REFUNDS: "Income",  # They reduce revenue.
    Ledger.CLEARING: _CLEARING,
    Ledger.PAYABLE: "Liabilities",
    Ledger.RECEIVABLE: "Assets",
    Ledger.WRITE_OFF: "Expenses",
    Ledger.FEES: "Expenses",
    Ledger.EXCHANGE: "Expenses",
    Ledger.BANK_TRANSFER: "Assets",
    Ledger.STORE_CREDIT: "Liabilities",
    Ledger.OTHER: "Assets",
}


def lines(period: Period, account: str, found: Iterable[Journal]) -> Iterator[str]:
    """The assertions come from the database's own sums, so they check the journals between."""
    entries, start = journals.of_account(account), period.first_day
    opening = _named(journals.balances(entries.filter(posted_on__lt=start)))
    closing = _named(journals.balances(entries.filter(posted_on__lte=period.last_day)))
    yield f'option "title" "Refunds, {start} to {period.last_day}"\n'
    for name in sorted({OPENING, *(name for name, _ in closing)}):
        yield f"{start} open {name}"
    if brought := [(name, Money(minor, code)) for (name, code), minor in opening.items() if minor]:
        yield f'\n{start} * "Opening balances"'
        for name, money in sorted(brought, key=lambda each: each[0]):
            yield _posting(name, money)
            yield _posting(OPENING, Money(-money.minor, money.currency))
    for journal in found:
        memo = journal.memo.replace("\\", "\\\\").replace('"', '\\"')
        yield f'\n{journal.posted_on} * "{memo}"\n  entry: "{journal.number}"'
        yield from (_posting(_name(each), money) for each, money in journal.lines)
    yield ""
    # An assertion holds at the start of its day, and lets a cent pass unless it says "~ 0".
    after = period.last_day + timedelta(days=1)
    for (name, code), minor in sorted(closing.items()):
        if name.startswith(f"{_CLEARING}:"):
            yield f"{after} balance {name} {Money(minor, code).decimal} ~ 0 {code}"


def _posting(name: str, money: Money) -> str:
    return f"  {name}  {money.decimal} {money.currency}"


def _named(balances: Counter[tuple[LedgerAccount, str]]) -> Counter[tuple[str, str]]:
    named: Counter[tuple[str, str]] = Counter()
    for (account, currency), minor in balances.items():
        named[_name(account), currency] += minor
    return named


def _name(account: LedgerAccount) -> str:
    """Beancount takes letters, digits and hyphens, and wants a capital or a digit first."""
    kept = "".join(c if c.isalpha() or c.isdecimal() else " " for c in account.name)
    name = "-".join(kept.split())
    if re.match("[A-Za-z0-9]", name):
        return f"{_ROOTS[account.ledger]}:{name[0].upper()}{name[1:]}"
    return f"{_ROOTS[account.ledger]}:Account-{name}"
