"""How much money the open cases are about, when the same money counts once."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from refunds.domain.balance import Balance
from refunds.domain.cases import ABOUT_BALANCE, STILL_OWED, CaseKind
from refunds.domain.evidence import Status
from refunds.domain.money import Money
from refunds.domain.payment import Payment
from refunds.domain.rows import Case
from refunds.domain.states import LIVE


class OpenCase(NamedTuple):
    id: str
    kind: str
    minor: int
    currency: str
    payment: str | None
    provider_refund: str | None
    debt: str  # The folded reference of its refund, if it has one.
    outstanding: int | None  # Of that reference, in the case's currency.
    is_live: bool  # Its refund, or else its provider refund, has paid or may have.


def facts_of(payment: Payment, case: Case, balance: Balance | None) -> OpenCase | None:
    """None if it is about no money. `balance` is that of its refund."""
    if (money := case.money) is None:
        return None
    refund = payment.refund_of(case)
    rows = (row for each in payment.with_linked() for row in each.provider_refunds)
    has_paid = any(r.id == case.provider_refund_id and r.status != Status.FAILED for r in rows)
    return OpenCase(
        id=str(case.id),
        kind=case.kind,
        minor=money.minor,
        currency=money.currency,
        payment=str(payment.record.id),
        provider_refund=str(case.provider_refund_id or ""),
        debt=refund.debt if refund else "",
        outstanding=balance.outstanding if balance and balance.currency == money.currency else None,
        is_live=has_paid or bool(refund and refund.state in LIVE),
    )


def own_risk(payment: Payment, case: OpenCase, of_payment: Collection[OpenCase]) -> int | None:
    """What it adds to `at_risk` of any cases. None if that depends on which others are counted."""
    about, _ = _money_of(case)
    others = (other for other in of_payment if other is not case)
    if payment.linked or any(
        CaseKind.DISPUTE in (case.kind, other.kind) or _money_of(other)[0] == about
        for other in others
    ):
        return None
    return sum(money.minor for money in at_risk([case]))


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
