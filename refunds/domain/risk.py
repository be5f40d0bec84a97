"""How much money the open cases are about, when the same money counts once."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from refunds.domain.cases import ABOUT_BALANCE, STILL_OWED, CaseKind
from refunds.domain.money import Money


class OpenCase(NamedTuple):
    id: str
    kind: str
    minor: int
    currency: str
    payment: str | None
    provider_refund: str | None
    debt: str | None  # The folded reference of its refund.
    outstanding: int | None  # Of that reference, in the case's currency.
    is_live: bool | None  # Its refund, or else its provider refund, has paid or may have.


def at_risk(cases: Iterable[OpenCase]) -> list[Money]:
    """A dispute is about all the live refunds of its payment, so it adds only what is beyond."""
    largest: dict[str, tuple[tuple[bool, int], OpenCase]] = {}
    disputed: Counter[tuple[str | None, str]] = Counter()
    for case in cases:
        if case.kind == CaseKind.DISPUTE:
            disputed[case.payment, case.currency] += case.minor
            continue
        about, minor = _money_of(case)
        rank = (case.outstanding is not None, minor)  # The balance's own currency comes first.
        if about not in largest or rank > largest[about][0]:
            largest[about] = rank, case
    totals: Counter[str] = Counter()
    for (_, minor), case in largest.values():
        totals[case.currency] += minor
        if disputed and case.is_live and case.kind not in STILL_OWED:
            disputed[case.payment, case.currency] -= minor
    for (_, currency), minor in disputed.items():
        totals[currency] += max(0, minor)
    return [Money(minor, currency) for currency, minor in sorted(totals.items()) if minor]


def _money_of(case: OpenCase) -> tuple[str, int]:
    """A name for the money that a case is about, and how much of it there is."""
    outstanding = case.outstanding or 0
    is_uncounted_double = case.kind == CaseKind.DUPLICATE and outstanding >= 0
    if not case.debt or case.kind == CaseKind.OUTSIDE_REFUND or is_uncounted_double:
        return case.provider_refund or case.id, case.minor
    if case.kind in ABOUT_BALANCE or case.kind == CaseKind.DUPLICATE:
        return f"debt {case.debt}", abs(outstanding)
    return f"debt {case.debt}", max(case.minor, abs(outstanding))
