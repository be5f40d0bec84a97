"""The review queue, Owed and Approvals with 100 open items, and with 10,000.

The desk makes one real refund of each sort below. SQL copies them, with other accounts, currencies,
amounts, ages and owners, until there are that many open cases, open balances and refunds that await
approval. Both databases also hold 10,000 refunds that have ended, each with a closed case.
"""

import logging
import random
import re
import sys

from django.apps import apps
from django.db import connections

from tests.benchmarks.copies import Copies, insert, scratch_desk
from tests.benchmarks.two_sizes import api_client, compare, page_opener, two_databases

HISTORY = 10_000
# So many of each sort make 100 of each kind of item. Some have several cases, or none.
AWAITING = {"plain": 50, "for_two": 15, "half_approved": 10, "with_warning": 20}
SORTS = AWAITING | {
    **{"failed": 22, "sent_back": 14, "mistaken": 4, "to_close": 3, "adjusted": 3, "underpaid": 3},
    **{"outside": 6, "disputed": 6, "held_by_outside": 4, "overdue": 2, "pending": 14},
    **{"unknown": 14, "unknown_and_disputed": 2, "with_finding": 2, "to_replay": 4, "doubled": 3},
    **{"unread": 5, "unsent": 10},  # Last, so that no worker gets to them.
}
FAULTS = {
    **dict.fromkeys(("failed", "to_close", "adjusted"), "fail_at_once"),
    **dict.fromkeys(("unknown", "unknown_and_disputed", "with_finding"), "cached_500"),
    **dict.fromkeys(("pending", "overdue"), "stay_pending"),
    **{"to_replay": "lost_request", "underpaid": "wrong_amount"},
}
OWN_ACCOUNTS = {"to_replay": "fragment", "overdue": "slow", "doubled": "rare"}
TIERS = [{"currency": "USD", "up_to": "200", "approvers": 1}, {"currency": "USD", "approvers": 2}]
ACCOUNT = "CASE WHEN n % 29 = 0 THEN 'rare' WHEN n % 7 < 2 THEN 'second' ELSE 'stripe' END"
CURRENCY = "(ARRAY['USD', 'USD', 'EUR', 'GBP', 'JPY'])[n % 5 + 1]"
# A third are under a day old, and the rest up to 200 days.
WHEN = "now() - n % 4799 * 7919 % 4800 * interval '1h' / CASE n % 3 WHEN 0 THEN 240 ELSE 1 END"
QUEUE = ("", "tab=second", "tab=desk", "tab=closed", "step=failed", "step=ask_provider")
QUEUE += ("account=second", "kind=late_failure", "kind=unknown&tab=desk", "owner=nobody")
OWED = ("", "side=overpaid", "account=second")
PATHS = ("cases/?open=true", "cases/?open=true&kind=failed", "cases/?open=true&account=second")
PATHS += ("balances/?open=true", "balances/?open=true&account=second")
PATHS += ("refunds/?state=awaiting_approval",)
ROW = re.compile(r'href="/refunds/[0-9a-f-]{36}/"')


def make(desk, sort, providers):
    from refunds.models import Case
    from refunds.services import adjustments, cases, findings, lookups

    desk.account = OWN_ACCOUNTS.get(sort, "stripe")
    desk.provider = provider = providers[desk.account]
    cast, payment = desk.cast, desk.payment("10" if sort == "mistaken" else "5000")
    amount = "900" if sort in ("for_two", "half_approved") else "64.50"
    refund = desk.request(amount, payment=payment, customer="Ann Brooks")
    if sort not in (*AWAITING, "unread") or sort == "half_approved":
        desk.approve(refund)
    if sort in ("unread", "unsent"):
        return refund
    if sort in FAULTS:
        provider.inject(FAULTS[sort])
    elif sort == "with_warning":
        provider.dispute(payment)
    elif sort == "held_by_outside":
        provider.add_outside_refund(payment, 7_00)
    desk.work()
    refund.refresh_from_db()
    case, by = Case.objects.filter(refund=refund).first(), {"actor": cast.operator}
    match sort:
        case "disputed" | "unknown_and_disputed":
            provider.dispute(payment)
        case "sent_back":
            provider.fail(refund.provider_refund_id, reason="expired_or_canceled_card")
        case "outside":
            provider.add_outside_refund(payment, 9_00)
        case "doubled":
            provider.add_outside_refund(payment, refund.amount_minor, marker=refund.key)
        case "underpaid":
            cases.close_case(case_id=case.pk, note="Asked the provider", **by)
            cases.close_case(case_id=case.pk, actor=cast.approver)
        case "to_close":
            cases.close_case(case_id=case.pk, resolution="not_owed", note="Kept the goods", **by)
        case "with_finding":
            findings.record_finding(refund_id=refund.pk, outcome="not_made", evidence="No", **by)
        case "adjusted":
            adjustments.record_adjustment(
                refund_id=refund.pk, kind="waived", amount="5", note="Agreed", **by
            )
    if sort not in (*AWAITING, "mistaken", "to_replay"):
        lookups.look_up(refund_id=refund.pk, **by)
    return refund


def make_originals(desk):
    from refunds.services.lookups import look_up

    providers = {"stripe": desk.provider, "fragment": desk.simulator.provider("fragment")}
    providers |= {name: desk.simulator.provider("stripe", name) for name in ("rare", "slow")}
    desk.add_account("fragment", providers["fragment"])
    desk.add_account("slow", providers["slow"], pending_overdue_seconds=0.001)
    desk.configure(approval={"tiers": TIERS})
    ended = desk.sent(fault="lost_reply")
    look_up(refund_id=ended.pk, actor=desk.cast.operator)
    return ended, {sort: make(desk, sort, providers) for sort in SORTS}


def varied(desk, sort):
    """What differs between the copies of one refund."""
    models = apps.get_app_config("refunds").get_models()
    amounts = {f.column for model in models for f in model._meta.fields if "_minor" in f.column}
    everywhere = {column: f"original.{column} * (n % 13 + 1)" for column in amounts}
    everywhere["currency"] = f"CASE WHEN original.currency = '' THEN '' ELSE {CURRENCY} END"
    everywhere["owner_id"] = f"CASE WHEN n % 11 < 3 THEN {desk.cast.operator.pk} END"
    if sort not in ("to_replay", "overdue"):
        everywhere["account_id"] = ACCOUNT
    return {"everywhere": everywhere, "when": WHEN}


def fill(desk, ended, originals, hundreds):
    """The sorts are mixed alike in each hundred. The originals are part of the first."""
    from refunds.models import Balance, Case, Refund

    mix = [sort for sort, count in SORTS.items() for _ in range(count)]
    random.Random(1).shuffle(mix)
    first = HISTORY + 1
    numbers = range(first + hundreds.start * len(mix), first + hundreds.stop * len(mix))
    copies = [] if hundreds.start else [Copies(ended, range(1, first), **varied(desk, "ended"))]
    for sort, refund in originals.items():
        places = [place for place, each in enumerate(mix) if each == sort]
        where = f"(n - {first}) % {len(mix)} = ANY(ARRAY{places}) AND n <> {first + places[0]}"
        copies.append(Copies(refund, numbers, where, **varied(desk, sort)))
    insert(*copies)
    counts = (
        Case.objects.filter(closed_at=None).exclude(payment=None).count(),
        Balance.objects.exclude(outstanding_minor=0).count(),
        Refund.objects.filter(state="awaiting_approval").count(),
    )
    assert counts == (hundreds.stop * 100,) * 3, counts


def calls_to(desk):
    cast = desk.cast
    cast.shop.roles.append("auditor")  # To read cases.
    cast.shop.save()
    client = api_client(cast.shop)
    pages = {
        "operator": [
            *(f"/?{query}" for query in (*QUEUE, f"owner={cast.operator.pk}")),
            *(f"/owed/?{query}" for query in OWED),
        ],
        # The menu counts what waits for an approver, on every page.
        "approver": ["/", "/owed/", "/approvals/", "/refunds/"],
        "second_approver": ["/approvals/"],
        "auditor": ["/", "/owed/"],
        "admin": ["/", "/owed/"],
    }
    openers = {name: page_opener(getattr(cast, name)) for name in pages}
    calls = {
        f"{name} {path.rstrip('?')}": lambda name=name, path=path: openers[name](path)
        for name, paths in pages.items()
        for path in paths
    }
    return calls | {f"GET {p}": lambda p=p: client.get(f"/api/v1/{p}") for p in PATHS}


def check(calls, size, database):
    """The pages account for every item."""
    connections["default"] = database
    assert f"{size + 1:,} open cases" in calls["operator /"]().text  # And the paused account's.
    assert f"{size * 97 // 100:,} references" in calls["operator /owed/"]().text
    assert "Look closely" in calls["approver /approvals/"]().text


def with_rows(name, call, databases):
    """The name, and how many items each reply shows: a fuller page costs more to draw."""
    counts = []
    for database in databases:
        connections["default"] = database
        reply = call()
        counts.append(len(reply.json()["results"] if "GET" in name else ROW.findall(reply.text)))
    assert counts[1], name
    return f"{name} ({counts[0]} rows, then {counts[1]})"


def main(small=100, large=10_000):
    logging.disable(logging.WARNING)  # Of the faults that it asks for.
    with scratch_desk() as desk:
        ended, originals = make_originals(desk)
        calls = calls_to(desk)
        databases = two_databases(
            lambda: fill(desk, ended, originals, range(small // 100)),
            lambda: fill(desk, ended, originals, range(small // 100, large // 100)),
        )
        for size, database in zip((small, large), databases, strict=True):
            check(calls, size, database)
        calls = {with_rows(name, call, databases): call for name, call in calls.items()}
        compare(calls, (small, large), databases, goal=1.5, rounds=11)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
