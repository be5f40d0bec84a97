"""Pages and API calls at 10,000 refunds and at 1,000,000.

One real refund is copied, with all of its records. Most copies have succeeded; one in fifty has
failed, all on one account; and the rare account, state and kind of case are on the oldest rows, the
worst place. It needs 15 GB of disk. ONLY=q= keeps to the searches.
"""

import itertools
import sys
import time
from datetime import UTC, datetime, timedelta
from uuid import UUID

from tests.benchmarks.copies import Copies, insert, scratch_desk
from tests.benchmarks.two_sizes import api_client, compare, page_opener, two_databases

ACCOUNT = "CASE WHEN n <= 60 THEN 'rare' WHEN n % 5 = 0 THEN 'second' ELSE 'stripe' END"
STATE = "CASE WHEN n <= 60 THEN 'unknown' WHEN n % 50 = 0 THEN 'failed' ELSE 'succeeded' END"
CUSTOMER = """CASE WHEN n <= 20 THEN 'chloe jensen 山田太郎' WHEN n % 100 = 1 THEN 'ann brooks'
    WHEN n % 500 = 2 THEN 'ola nowak' WHEN n % 250 = 3 THEN 'raj patel'
    WHEN n % 7 = 0 THEN '佐藤花子' WHEN n % 7 < 3 THEN 'lee garcia' ELSE 'kim smith' END"""
ASCII = "'abcdefghijklmnopqrstuvwxyz '"
# Rare terms have as many matches at either size, all on the oldest rows. Common ones have a share.
RARE = ("Jens", "山田", "Chloé copy", "1250.50", "nobody", UUID(int=77))
RARE += ('"copy-7777"', '"copy-7777" usd')
COMMON = ("copy", "smith kim", "佐藤", "brooks", "50.00")
BETWEEN = ("nowak", "patel", "smith garcia")  # In 0.2%, in 0.4%, and common but never together.
SEARCHES = [f"refunds/?q={term}" for term in (*RARE, *COMMON, *BETWEEN)]
# A longer history, not a busier month: the last 69 days are the same at either size.
WHEN = "now() - n * interval '10 minutes'"
OWED = "n <= 3000 AND n % 50 = 0"
KIND = "CASE WHEN n <= 3000 THEN 'dispute' ELSE 'failed' END"
CHANGES = {
    "refund": {"state": STATE},
    "refundsearchentry": {
        "words": f"concat(' copy ', n, ' pi ', left(md5(n::text), 24), ' usd ', {CUSTOMER}, ' ')",
        "beyond_ascii": f"encode(convert_to(translate({CUSTOMER}, {ASCII}, ''), 'UTF8'), 'hex')",
        "amount": "CASE WHEN n <= 20 THEN 1250.50 ELSE n % 100 + 1 END",
    },
    "balance": {
        "paid_minor": f"CASE WHEN {OWED} THEN 0 ELSE owed_minor END",
        "outstanding_minor": f"CASE WHEN {OWED} THEN owed_minor ELSE 0 END",
        "open_since": f"CASE WHEN {OWED} THEN now() END",
    },
    "case": {
        **dict.fromkeys(("kind", "recorded_step"), KIND),
        "closed_at": "CASE WHEN n > 3000 THEN now() END",
    },
}
PAGES = (
    "/",
    "/?tab=closed",
    "/approvals/",
    "/owed/",
    "/my-requests/",
    "/overview/",  # Twelve months, which hold more refunds in the longer history.
    f"/overview/?first_day={datetime.now(UTC).date() - timedelta(days=60)}",
    "/refunds/",
    *(f"/{each}" for each in SEARCHES),
    f"/refunds/{UUID(int=50)}/",
)
PATHS = (
    "refunds/",
    f"refunds/?cursor={500:032x}",
    "refunds/?state=succeeded",
    "refunds/?state=unknown",
    "refunds/?account=stripe",
    "refunds/?account=rare",
    "refunds/?account=second&state=failed",
    "refunds/?account=stripe&state=failed",
    "refunds/?reference=copy-77",
    "refunds/?payment=pi_77",
    *SEARCHES,
    "refunds/?q=nowak&limit=20",  # Its 20 matches in 10,000 fill no longer page.
    "refunds/?q=copy&state=unknown",
    "cases/",
    "cases/?open=true",
    "cases/?kind=dispute",
    "journal/",
    "journal/?account=rare",
    f"journal/?refund={77:032x}",
    "events/?after=500",
)


def fill(succeeded, failed, numbers):
    from reconciliation.sums import stored
    from refunds.models import Attempt, AuditEntry, Observation, PeriodSums

    alike = {"everywhere": {"account_id": ACCOUNT}, "changes": CHANGES, "when": WHEN}
    insert(
        Copies(succeeded, numbers, **alike),
        Copies(failed, numbers, where="n % 50 = 0", tables=("case",), **alike),
    )
    PeriodSums.objects.all().delete()  # The copies were made with triggers off.
    # The worker's job, for as far back as the pages look.
    stored.refresh(time_box=timedelta(hours=1), since=datetime.now(UTC).date() - timedelta(400))
    last = UUID(int=numbers[-1])
    assert Attempt.objects.filter(refund=last).count() == succeeded.attempts_made > 0
    assert Observation.objects.filter(refund=last).count() == succeeded.observations.count() > 0
    assert AuditEntry.objects.filter(subject=last).count() == succeeded.audit_length > 0


def calls_to(desk):
    from refunds.models import User

    desk.cast.shop.roles.append("auditor")  # To read cases and the journal.
    desk.cast.shop.save()
    client, numbers = api_client(desk.cast.shop), itertools.count()
    reader = page_opener(User.objects.create(username="reader", roles=["operator", "approver"]))
    openers = {"/my-requests/": page_opener(desk.cast.requester)}  # Who asked for every refund.

    def create():
        name = f"pi_new{next(numbers)}"
        body = {"account": "stripe", "amount": "1.00", "currency": "USD", "reason": "Returned"}
        body |= {"reference": name, "payment": name}
        return client.post("/api/v1/refunds/", body, "application/json")

    calls = {f"Page {p}": lambda p=p: openers.get(p, reader)(p) for p in PAGES}
    calls |= {f"GET {p}": lambda p=p: client.get(f"/api/v1/{p}") for p in PATHS}
    return calls | {"POST refunds/": create}


def main(small=10_000, large=1_000_000):
    with scratch_desk() as desk:
        succeeded, failed, _ = desk.sent(), desk.sent("900.00"), desk.request()
        calls, began = calls_to(desk), time.monotonic()
        databases = two_databases(
            lambda: fill(succeeded, failed, range(1, small + 1)),
            lambda: fill(succeeded, failed, range(small + 1, large + 1)),
        )
        print(f"Built in {time.monotonic() - began:.0f} s.")
        compare(calls, (small, large), databases, goal=1.5, rounds=15)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
