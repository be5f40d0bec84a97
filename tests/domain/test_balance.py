import pytest

from refunds.domain.balance import balance_of
from tests.domain.rows import Payment, adjustment, provider_refund, refund


@pytest.mark.parametrize(
    ("tries", "owed", "outstanding"),
    [
        ([("awaiting_approval", 56)], 0, 0),
        ([("unknown", 56)], 56, 56),
        ([("failed", 56), ("succeeded", 1)], 56, 55),
        ([("failed", 56), ("awaiting_approval", 70)], 56, 56),
        ([("failed", 56), ("approved", 70)], 70, 70),
        ([("failed", 56), ("cancelled", 70)], 56, 56),
        ([("succeeded", 56), ("succeeded", 56)], 56, -56),
    ],
)
def test_the_largest_approved_amount_is_owed(tries, owed, outstanding):
    family = [refund(*each, reference="a", generation=n) for n, each in enumerate(tries, 1)]
    paid = [provider_refund(each) for each in family if each.state == "succeeded"]
    balance = balance_of(Payment(*family, *paid), family[0])
    assert (balance.owed, balance.outstanding) == (owed, outstanding)


def test_only_what_stands_of_a_confirmed_adjustment_counts():
    ours = refund("failed", 100)
    waiting, undone = adjustment(ours, confirmed_at=None), adjustment(ours, undone_minor=70)
    assert balance_of(Payment(ours, waiting, undone), ours).outstanding == 70
