"""Keeps each line as its file gave it, and works out the rows from the lines that stand."""

from typing import Any

from django.db import connection

from reconciliation.models.reports import Report

# What a file says of a row. The tables of staged lines, stored lines and rows all have these.
_MATCHED_ON = "amount_minor, currency, marker, payment_reference, may_be_converted"
_FIGURES = "settled_minor, settled_currency, fee_minor, fee_currency, exchange_rate, payout"
_CONTENT = f"kind, label, happened_at, created_at, other_scale_minor, {_MATCHED_ON}, {_FIGURES}"


def _of(table: str, columns: str) -> str:
    return ", ".join(f"{table}.{name}" for name in columns.split(", "))


def _stands(line: str) -> str:
    return f"""{line}.report_id IN (
        SELECT id FROM reconciliation_report
        WHERE account_id = %(account)s AND state IN ('matching', 'imported'))"""


# `staging` has found the lines that are the only one of their refund, and agree with the desk.
_STORE_MATCHED_ROWS = f"""
INSERT INTO reconciliation_reportrow
    (id, account_id, outcome, provider_refund_id, provider_id, identity, {_CONTENT})
SELECT new_row_id, %(account)s, 'matched', agrees_with, provider_id, identity, {_CONTENT}
FROM staged WHERE agrees_with IS NOT NULL"""

_STORE_MATCHED_LINES = f"""
INSERT INTO reconciliation_reportline (report_id, number, row_id, {_CONTENT})
SELECT %(report)s, line, new_row_id, {_CONTENT} FROM staged WHERE agrees_with IS NOT NULL"""

# A line is no news if an earlier one said all the same, or had its amount and was corrected.
_REPEATS = f"""(
    SELECT max(coalesce(earlier.repeats, earlier.id)) FROM reconciliation_reportline earlier
    WHERE earlier.row_id = stored.id AND {_stands("earlier")}
        AND (earlier.amount_minor, earlier.currency) = (staged.amount_minor, staged.currency)
        AND (({_of("earlier", f"{_MATCHED_ON}, {_FIGURES}")})
                IS NOT DISTINCT FROM ({_of("staged", f"{_MATCHED_ON}, {_FIGURES}")})
            OR (stored.currency = staged.currency AND stored.amount_minor
                NOT IN (staged.amount_minor, coalesce(staged.other_scale_minor, -1))))
)"""

_FIND_REST = f"""
CREATE TEMPORARY TABLE rest AS
SELECT staged.*, stored.id AS row_id, CASE WHEN stored.id IS NOT NULL THEN {_REPEATS} END AS repeats
FROM staged LEFT JOIN reconciliation_reportrow stored ON stored.account_id = %(account)s
    AND (stored.provider_id, stored.identity) = (staged.provider_id, staged.identity)
WHERE agrees_with IS NULL"""

_NEWS_OF_FILE = f"""
CREATE TEMPORARY TABLE news AS
SELECT DISTINCT ON (provider_id, identity) provider_id, identity, {_CONTENT}
FROM rest WHERE repeats IS NULL ORDER BY provider_id, identity, marker DESC"""

# An amount in the balance's currency does not correct one in the customer's.
_KEEP_CUSTOMERS_AMOUNT = """
UPDATE news SET amount_minor = old.amount_minor, currency = old.currency,
    may_be_converted = old.may_be_converted
FROM reconciliation_reportrow old
WHERE news.may_be_converted AND old.account_id = %(account)s AND old.currency <> news.currency
    AND (old.provider_id, old.identity) = (news.provider_id, news.identity)
    AND old.kind <> 'withdrawn'"""

# These do not bear on matching. A file that lacks one, or lacks the conversion, takes none away.
_KEEPS_SETTLED = """new.settled_minor IS NULL
    OR (new.settled_currency = new.currency AND old.settled_currency NOT IN ('', new.currency))"""
_UPDATE_FIGURES = f"""
UPDATE reconciliation_reportrow old SET
    settled_minor = CASE WHEN {_KEEPS_SETTLED} THEN old.settled_minor ELSE new.settled_minor END,
    settled_currency =
        CASE WHEN {_KEEPS_SETTLED} THEN old.settled_currency ELSE new.settled_currency END,
    fee_minor = coalesce(new.fee_minor, old.fee_minor),
    fee_currency = coalesce(nullif(new.fee_currency, ''), old.fee_currency),
    exchange_rate = coalesce(new.exchange_rate, old.exchange_rate),
    payout = coalesce(nullif(new.payout, ''), old.payout)
FROM news new
WHERE old.account_id = %(account)s
    AND (old.provider_id, old.identity) = (new.provider_id, new.identity)
    AND (old.settled_minor, old.fee_minor, old.exchange_rate, old.payout)
        IS DISTINCT FROM (new.settled_minor, new.fee_minor, new.exchange_rate, new.payout)"""

_FIRST_SAYS = ", ".join(
    f"{name} = CASE old.kind WHEN 'withdrawn' THEN excluded.{name} ELSE old.{name} END"
    for name in ("kind", "label", "happened_at", "created_at")
)
# Ids follow time, so that a refund is matched before its return. A row that is already here
# changes only if this file corrects its amount or adds what an earlier file lacked.
_STORE_ROWS = f"""
INSERT INTO reconciliation_reportrow AS old (account_id, outcome, provider_id, identity, {_CONTENT})
SELECT %(account)s, 'waiting', provider_id, identity, {_CONTENT} FROM news
ORDER BY happened_at, kind
ON CONFLICT (provider_id, account_id, identity) DO UPDATE SET
    outcome = 'waiting', {_FIRST_SAYS},
    amount_minor = excluded.amount_minor,
    currency = excluded.currency,
    other_scale_minor = excluded.other_scale_minor,
    may_be_converted = excluded.may_be_converted,
    marker = coalesce(nullif(old.marker, ''), excluded.marker),
    payment_reference = coalesce(nullif(old.payment_reference, ''), excluded.payment_reference)
WHERE old.kind = 'withdrawn' OR old.currency <> excluded.currency
    OR (old.may_be_converted AND NOT excluded.may_be_converted)
    OR old.amount_minor NOT IN (excluded.amount_minor, coalesce(excluded.other_scale_minor, -1))
    OR (old.marker = '' AND excluded.marker <> '')
    OR (old.payment_reference = '' AND excluded.payment_reference <> '')"""

_STORE_LINES = f"""
INSERT INTO reconciliation_reportline (report_id, number, row_id, repeats, {_CONTENT})
SELECT %(report)s, line, coalesce(row_id, (
    SELECT id FROM reconciliation_reportrow stored WHERE stored.account_id = %(account)s
        AND (stored.provider_id, stored.identity) = (rest.provider_id, rest.identity)
)), repeats, {_CONTENT} FROM rest ORDER BY line"""

_ROWS_OF_REPORT = "SELECT row_id FROM reconciliation_reportline WHERE report_id = %(report)s"

_EMPTY_ROWS = f"""
UPDATE reconciliation_reportrow SET kind = 'withdrawn', outcome = 'withdrawn', case_id = NULL,
    provider_refund_id = NULL, marker = '', payment_reference = '', settled_minor = NULL,
    settled_currency = '', fee_minor = NULL, fee_currency = '', exchange_rate = NULL, payout = ''
WHERE id IN ({_ROWS_OF_REPORT})"""

# Each row's nth line that stands. A repeat takes the place of the line that it repeats.
_NEWS_OF_TURN = f"""
CREATE TEMPORARY TABLE news AS
SELECT stored.provider_id, stored.identity, {_of("line", _CONTENT)}
FROM (
    SELECT *, row_number() OVER (PARTITION BY row_id ORDER BY coalesce(repeats, id), id) AS turn
    FROM reconciliation_reportline other WHERE row_id IN ({_ROWS_OF_REPORT}) AND {_stands("other")}
) line JOIN reconciliation_reportrow stored ON stored.id = line.row_id
WHERE turn = %(turn)s"""

_SAID_ALONE = f"""
SELECT DISTINCT stored.provider_id
FROM reconciliation_reportline line JOIN reconciliation_reportrow stored ON stored.id = line.row_id
WHERE line.report_id = %(report)s AND NOT EXISTS (
    SELECT FROM reconciliation_reportline other
    WHERE other.row_id = line.row_id AND {_stands("other")}
        AND ({_of("other", _MATCHED_ON)}) = ({_of("line", _MATCHED_ON)})
) ORDER BY 1"""


def store(report: Report) -> None:
    """From the tables that `staging.staged` has filled, in the caller's transaction."""
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL work_mem = '64MB'")
        cursor.execute(_FIND_REST, _names(report))
        cursor.execute(_NEWS_OF_FILE)
        others = _store_news(report)
        for sql in (_STORE_LINES, _STORE_MATCHED_LINES, _STORE_MATCHED_ROWS):
            cursor.execute(sql, _names(report))
        report.new_rows = others + cursor.rowcount
        cursor.execute("DROP TABLE rest")


def take_out(report: Report) -> None:
    """Make its rows what the other reports say, in the caller's transaction."""
    with connection.cursor() as cursor:
        cursor.execute(_EMPTY_ROWS, _names(report))
        turn, has_more = 0, True
        while has_more:
            turn += 1
            cursor.execute(_NEWS_OF_TURN, {**_names(report), "turn": turn})
            has_more = cursor.rowcount > 0
            _store_news(report)


def said_alone(report: Report) -> list[str]:
    """The provider's ids of the refunds of which it says something that no standing report does."""
    with connection.cursor() as cursor:
        cursor.execute(_SAID_ALONE, _names(report))
        return [provider_id for (provider_id,) in cursor]


def _store_news(report: Report) -> int:
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE news (provider_id, identity, may_be_converted)")
        for sql in (_KEEP_CUSTOMERS_AMOUNT, _UPDATE_FIGURES, _STORE_ROWS):
            cursor.execute(sql, _names(report))
        count: int = cursor.rowcount
        cursor.execute("DROP TABLE news")
    return count


def _names(report: Report) -> dict[str, Any]:
    return {"account": report.account_id, "report": report.pk}
