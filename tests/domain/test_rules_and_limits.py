from datetime import timedelta

import pytest

from refunds.domain.approval_rules import Rule
from refunds.domain.limits import Limit, Others
from refunds.domain.money import Money
from tests.domain.rows import NOW, refund

RULE = Rule(
    name="Goodwill",
    approvers=1,
    accounts=("us",),
    reason_codes=("goodwill",),
    currency="USD",
    over=Money(2000, "USD"),
)
LIMIT = Limit(per="requester", days=1, currency="USD", total=Money(10_000, "USD"))


def goodwill(**fields):
    fitting = {"amount_minor": 2001, "account_id": "us", "reason_code": "goodwill"}
    return refund(**fitting | fields)


@pytest.mark.parametrize(
    ("change", "ahead", "fits"),
    [
        ({}, [], True),
        ({"amount_minor": 2000}, [], False),
        ({"account_id": "eu"}, [], False),
        ({"reason_code": ""}, [], False),
        ({"currency": "EUR"}, [], False),
        ({"amount_minor": 1001}, [{"amount_minor": 1000}], True),
        ({"amount_minor": 1001}, [{"reason_code": "return"}], False),
    ],
)
def test_which_refunds_a_rule_fits(change, ahead, fits):
    assert RULE.fits(goodwill(**change), [goodwill(**each) for each in ahead]) is fits


@pytest.mark.parametrize(
    ("hours", "other", "counts"),
    [
        (-23, {"state": "awaiting_approval"}, True),
        (-24, {"state": "succeeded"}, False),
        (-1, {"state": "rejected"}, False),
        (-1, {"state": "failed"}, False),
        (-1, {"state": "unknown"}, True),
        (-1, {"currency": "EUR"}, False),
        (1, {"state": "awaiting_approval"}, False),
        (1, {"state": "approved"}, True),
        (1, {"state": "approved", "past_limits": [LIMIT.label]}, False),
    ],
)
def test_which_refunds_a_limit_counts(hours, other, counts):
    other = refund(created_at=NOW + timedelta(hours=hours), **other)
    assert LIMIT.counts_against(Others.of(other), refund()) is counts
