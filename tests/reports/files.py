"""Invented reports in each provider's format."""

from datetime import UTC, timedelta, timezone

STRIPE_HEADER = (
    "balance_transaction_id,created_utc,currency,gross,fee,net,reporting_category,source_id,"
    "payment_intent_id,customer_facing_amount,customer_facing_currency,"
    "refund_metadata[refund_desk_key]"
)
ADYEN_HEADER = (
    "Merchant Account,Psp Reference,Creation Date,TimeZone,Type,Modification Reference,"
    "Gross Currency,Gross Debit (GC),Gross Credit (GC),Net Currency,Net Debit (NC),"
    "Modification Merchant Reference,Batch Number"
)
PAYPAL_HEADER = (
    '"CH","Transaction ID","Invoice ID","PayPal Reference ID","Transaction Event Code",'
    '"Transaction Initiation Date","Transaction Completion Date","Transaction  Debit or Credit",'
    '"Gross Transaction Amount","Gross Transaction Currency","Custom Field"'
)


def stripe_row(at, category="refund", *, id="re_1", payment="pi_1", amount="100.00", key=""):
    """The account settles in euros, so its own amounts never equal the customer's dollars."""
    sign = "-" if category == "refund" else ""
    return (
        f"txn_{category}_{id},{at.astimezone(UTC):%Y-%m-%d %H:%M:%S},eur,{sign}9.21,0.00,"
        f"{sign}9.21,{category},{id},{payment},{sign}{amount},usd,{key}"
    )


def stripe(*rows):
    return "\n".join([STRIPE_HEADER, *rows, ""])


def adyen_row(
    at, type="Refunded", *, id="RFND1", payment="PAYM1", amount="100.00", key="", merchant="ShopEU"
):
    sides = f"{amount}," if type == "Refunded" else f",{amount}"
    local = at.astimezone(timezone(timedelta(hours=1)))
    when = f"{local:%Y-%m-%d %H:%M:%S},CET"
    return f"{merchant},{payment},{when},{type},{id},EUR,{sides},GBP,8.5,{key},7"


def adyen(*rows):
    return "\n".join([ADYEN_HEADER, *rows, ""])


def paypal_row(at, code="T1107", *, id="2BB", payment="1AA", amount=10000, currency="USD", key=""):
    when = f"{at:%Y/%m/%d %H:%M:%S %z}"
    side = "DR" if code == "T1107" else "CR"
    gross = f'"{side}",{amount},"{currency}"'
    return f'"SB","{id}","inv","{payment}","{code}",{when},{when},{gross},"{key}"'


def paypal(start, end, *rows):
    period = f"{start:%Y/%m/%d %H:%M:%S %z},{end:%Y/%m/%d %H:%M:%S %z}"
    head = [f'"RH",{end:%Y/%m/%d %H:%M:%S %z},"A","SHOP",009', '"FH",01', f'"SH",{period},"SHOP"']
    foot = ['"SF","USD",0,0', f'"SC",{len(rows)}', '"RF","USD",0,0', f'"FF",{len(rows)}']
    return "\n".join([*head, PAYPAL_HEADER, *rows, *foot, ""])
