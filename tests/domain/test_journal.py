import random
from datetime import date, timedelta

import pytest

from refunds.domain import journal
from refunds.domain.journal import EntryKind
from refunds.domain.states import State
from tests.domain.rows import NOW, Payment, provider_refund, refund


def test_a_refund_is_booked_once_while_it_has_succeeded_and_otherwise_not_at_all():
    signs = {EntryKind.REFUND: 1, EntryKind.REVERSAL: -1, None: 0}
    state, booked = State.APPROVED, 0
    for after in random.Random(1).choices(list(State), k=1000):
        booked += signs[journal.entry_for_move(before=state, after=after)]
        state = after
        assert booked == (state == State.SUCCEEDED)


@pytest.mark.parametrize(
    ("fields", "is_booked"),
    [
        ({"is_accepted": True}, True),
        ({}, False),
        ({"is_accepted": True, "status": "pending"}, False),
        ({"is_accepted": True, "status": "failed"}, False),
        ({"is_accepted": True, "overruled": True}, False),
    ],
)
def test_an_older_outside_refund_is_booked_once_accepted_and_paid(fields, is_booked):
    row = provider_refund(**fields)
    assert (
        journal.books_as_accepted(Payment(row), row, books_begin=NOW + timedelta(days=1))
        == is_booked
    )


@pytest.mark.parametrize(
    ("fields", "is_booked"),
    [
        ({}, True),
        ({"status": "pending"}, False),
        ({"status": "failed"}, False),
        ({"overruled": True}, False),
        ({"of": refund("succeeded")}, False),
    ],
)
def test_a_newer_outside_refund_waits_for_nobody(fields, is_booked):
    row = provider_refund(**fields)
    assert journal.books_as_accepted(Payment(row), row, books_begin=NOW) == is_booked


def test_of_an_accepted_duplicate_only_the_extra_refund_is_booked_as_accepted():
    ours = refund("succeeded")
    rows = [provider_refund(ours, is_accepted=True) for _ in range(2)]
    payment = Payment(ours, *rows)
    booked = [journal.books_as_accepted(payment, row, books_begin=NOW) for row in rows]
    assert booked == [False, True]


@pytest.mark.parametrize(("pays_debt", "charged"), [(True, "payable"), (False, "refunds")])
def test_a_reversal_swaps_the_accounts(pays_debt, charged):
    paid, returned = (journal.debit_and_credit(k, pays_debt=pays_debt) for k in journal.AT_PROVIDER)
    assert (paid, returned) == ((charged, "clearing"), ("clearing", charged))


@pytest.mark.parametrize(
    ("closed_through", "posted_on"),
    [
        (None, date(2026, 3, 31)),
        (date(2026, 2, 28), date(2026, 3, 31)),
        (date(2026, 3, 31), date(2026, 4, 1)),
    ],
)
def test_nothing_is_posted_to_a_closed_month(closed_through, posted_on):
    assert journal.posting_date(date(2026, 3, 31), closed_through=closed_through) == posted_on
