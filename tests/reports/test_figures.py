"""A figure that a row has is read, or the file is refused. It never counts as nothing."""

from decimal import Decimal

import pytest

from refunds.domain.money import Money
from refunds.spreadsheets.reading import TableError
from tests.reports.test_formats import read

STRIPE = """\
balance_transaction_id,created_utc,reporting_category,source_id,currency,fee,net,exchange_rate,\
customer_facing_amount,customer_facing_currency
txn_1,2026-03-02 10:15:00,refund,re_1,eur,0.25,-9.46,0.921,-10.00,usd
"""
ADYEN = """\
Psp Reference,Type,Modification Reference,Creation Date,TimeZone,Gross Currency,Gross Debit (GC),\
Gross Credit (GC),Net Currency,Net Debit (NC),Commission (NC),Markup (NC),Scheme Fees (NC)
P1,Refunded,R1,2026-03-02 10:15:00,UTC,USD,10.00,,EUR,9.46,,0.21,0.04
"""
SETTLEMENT = """\
CH,Transaction ID,PayPal Reference ID,Transaction Event Code,Transaction Initiation Date,\
Transaction Debit or Credit,Gross Transaction Amount,Gross Transaction Currency,\
Fee Debit or Credit,Fee Amount,Fee Currency
SB,R1,P1,T1107,2026/03/02 10:15:00 +0000,DR,1000,USD,DR,25,USD
SB,C1,R1,T0200,2026/03/02 10:15:00 +0000,DR,946,EUR,,,
SC,2
"""
ACTIVITY = """\
Date,Type,Status,Currency,Gross,Fee,Net,Transaction ID,Reference Txn ID
2026-03-02,Payment Refund,Completed,USD,-10.00,-0.25,-10.25,R1,P1
2026-03-02,General Currency Conversion,Completed,EUR,-9.46,,,C1,R1
2026-03-02,Something New,Completed,USD,-7.00,,,R2,P2
"""
PROVIDERS = {STRIPE: "stripe", ADYEN: "adyen", SETTLEMENT: "paypal", ACTIVITY: "paypal"}


def refund_in(text, old="", new=""):
    return read(text.replace(old, new), PROVIDERS[text])[0][1]


@pytest.mark.parametrize("text", PROVIDERS, ids=range(4))
def test_the_clean_files_have_a_fee_and_a_settled_amount(text):
    assert (refund_in(text).fee.minor, refund_in(text).settled) == (25, Money(946, "EUR"))


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (STRIPE, "0.25", "O.25x", "Line 2: The fee cannot be read"),
        (STRIPE, "0.25", "0.2549", "Line 2: The fee .* more decimals"),
        (STRIPE, "-9.46", "####", "Line 2: The net cannot be read"),
        (STRIPE, ",eur,", ",,", "Line 2: The net .* its currency"),
        (STRIPE, "0.921", "#REF!", "Line 2: The exchange_rate"),
        (ADYEN, "9.46,,", "9.46,#N/A,", "Line 2: The Commission"),
        (ADYEN, "0.04", "four", "Line 2: The Scheme Fees"),
        (ADYEN, "9.46", "$9.46", "Line 2: The Net Debit"),
        (SETTLEMENT, "DR,25", "DR,0.25", "Line 2: The Fee Amount"),
        (SETTLEMENT, "DR,25", ",25", "Line 2: The Fee Debit or Credit"),
        (SETTLEMENT, "25,USD", "25,$", "Line 2: The Fee Currency"),
        (SETTLEMENT, "946", "9.46", "Line 3: The Gross Transaction Amount"),
        (ACTIVITY, "-0.25", "#VALUE!", "Line 2: The Fee"),
        (ACTIVITY, "-10.25", "####", "Line 2: The Net"),
        (ACTIVITY, "-9.46", "####", "Line 3: The Gross"),
        (ACTIVITY, "-7.00", "####", "Line 4: The Gross"),
    ],
    ids=lambda value: PROVIDERS.get(value, value),
)
def test_an_unreadable_figure_refuses_the_file(text, old, new, message):
    with pytest.raises(TableError, match=message):
        refund_in(text, old, new)


def test_figures_as_a_spreadsheet_saves_them_are_read():
    assert refund_in(ADYEN, "9.46,,", "9.46, - ,").fee == Money(25, "EUR")
    for written, rate in [("6.5E-05", "0.000065"), (".92", "0.92"), (f"0.5{'0' * 22}1", "0.5")]:
        assert refund_in(STRIPE, "0.921", written).exchange_rate == Decimal(rate)
