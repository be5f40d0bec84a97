from datetime import date

import pytest

from refunds.domain.costs import Movement, costs_of, exchange_loss, fee_as_settled, still_to_book
from refunds.domain.money import Money

DAY = date(2026, 3, 3)


def moved(money, settled=None, fee=None, **more):
    def read(text):
        return text and Money(int(text[:-3]), text[-3:])

    return Movement(day=DAY, money=read(money), settled=read(settled), fee=read(fee), **more)


@pytest.mark.parametrize(
    ("movements", "expected"),
    [
        ([moved("6000USD")], {}),
        ([moved("6000USD", "6000USD", "0USD")], {}),
        ([moved("6000USD", "6025USD")], {"fee USD": 25}),
        ([moved("6000USD", "5826USD", "-174USD")], {"fee USD": -174}),
        (
            [moved("10000USD", "9205EUR", "5EUR")],
            {"fee EUR": 5, "exchange EUR": 9200, "exchange USD": -10000},
        ),
        (
            [moved("1500BRL", "211USD", "-338BRL")],
            {"fee BRL": -338, "exchange BRL": -1162, "exchange USD": 211},
        ),
        ([moved("8000USD", "7200EUR"), moved("-8000USD", "-7040EUR")], {"exchange EUR": 160}),
        ([moved("500EUR"), moved("-500EUR", is_not_cleared=True)], {"not_cleared EUR": -500}),
        ([moved("500EUR"), moved("-500EUR", is_not_cleared=True), moved("500EUR")], {}),
    ],
)
def test_what_is_taken_from_clearing_beyond_the_refund(movements, expected):
    due = costs_of(movements)
    entries = still_to_book(due, {})
    assert {f"{cost.kind} {cost.currency}": minor for cost, minor in entries.items()} == expected
    assert still_to_book(due, entries) == {}
    assert still_to_book({}, entries) == {cost: -minor for cost, minor in entries.items()}


@pytest.mark.parametrize(
    ("fee", "settled", "share"),
    [
        (Money(50, "EUR"), 52_10, 50),
        (Money(50, "USD"), 52_03, 43),
        (Money(-2_00, "USD"), 49_88, -1_72),  # It was given back.
    ],
)
def test_a_fee_in_the_settled_currency(fee, settled, share):
    found = fee_as_settled(fee, money=Money(60_00, "USD"), settled=Money(settled, "EUR"))
    assert found == Money(share, "EUR")


@pytest.mark.parametrize(
    ("dollars", "euros", "loss"), [(-60_00, 51_60, 0), (0, 60, 60), (0, -1_20, -1_20)]
)
def test_exchange_is_lost_or_gained_only_once_the_refund_is_back(dollars, euros, loss):
    assert exchange_loss({"USD": dollars, "EUR": euros}, "USD")["EUR"] == loss
