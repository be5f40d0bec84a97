"""Pages and API calls at 10,000 refunds and at 1,000,000.

One real refund is copied by SQL. Most copies have succeeded; one in fifty has failed, all on one
account; and the rare account, state and kind of case are on the oldest rows, the worst place.
It needs Linux, for PostgreSQL's CPU time, and 5 GB of disk. ONLY=q= keeps to the searches.
"""

import itertools
import os
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

import django

from refunds.simulator import Simulator

ROUNDS = int(os.environ.get("ROUNDS", "25"))
ID = "lpad(to_hex(n), 32, '0')::uuid"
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
OWN = {"id": ID, "refund_id": ID, "account_id": ACCOUNT, "payment_id": ID}
COPIES = {
    "payment": {"provider_id": "'pi_' || n"},
    "refund": {
        **dict.fromkeys(("reference", "folded_reference", "key"), "'copy-' || n"),
        "state": STATE,
        **dict.fromkeys(("created_at", "state_since"), WHEN),
    },
    "refundsearchentry": {
        "words": f"concat(' copy ', n, ' pi ', left(md5(n::text), 24), ' usd ', {CUSTOMER}, ' ')",
        "beyond_ascii": f"encode(convert_to(translate({CUSTOMER}, {ASCII}, ''), 'UTF8'), 'hex')",
        "amount": "CASE WHEN n <= 20 THEN 1250.50 ELSE n % 100 + 1 END",
    },
    "balance": {
        **dict.fromkeys(("reference", "folded_reference"), "'copy-' || n"),
        "paid_minor": f"CASE WHEN {OWED} THEN 0 ELSE owed_minor END",
        "outstanding_minor": f"CASE WHEN {OWED} THEN owed_minor ELSE 0 END",
        "open_since": f"CASE WHEN {OWED} THEN now() END",
    },
    "approval": {},
    "journalentry": dict.fromkeys(("happened_on", "posted_on", "created_at"), WHEN),
    "event": {"id": "n + 1000000", "position": "n"},
    "case": {
        "subject": "n::text",
        "kind": "CASE WHEN n <= 3000 THEN 'dispute' ELSE 'failed' END",
        "closed_at": "CASE WHEN n > 3000 THEN now() END",
    },
}
PLAIN_INDEXES = """SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid = %s::regclass AND NOT indisunique"""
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


def copy_rows(first, last):
    from django.apps import apps
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute("SET session_replication_role = replica")  # Skips the foreign-key checks.
        cursor.execute("SET maintenance_work_mem = '1GB'; SET max_parallel_maintenance_workers = 0")
        for name, changes in COPIES.items():
            meta = apps.get_model("refunds", name)._meta
            columns = [field.column for field in meta.concrete_fields]
            values = [(OWN | changes).get(column, f'original."{column}"') for column in columns]
            names = ", ".join(f'"{column}"' for column in columns)
            cursor.execute(PLAIN_INDEXES, [meta.db_table])
            indexes = dict(cursor.fetchall())  # Quicker to build afterwards.
            for index in indexes:
                cursor.execute(f"DROP INDEX {index}")
            cursor.execute(
                f"INSERT INTO {meta.db_table} ({names}) SELECT {', '.join(values)} "
                f"FROM (SELECT * FROM {meta.db_table} ORDER BY {meta.pk.column} LIMIT 1) original, "
                f"generate_series({first}, {last}) n {'WHERE n % 50 = 0' * (name == 'case')}"
            )
            assert cursor.rowcount, f"There is no {name} to copy."
            for definition in indexes.values():
                cursor.execute(definition)
        cursor.execute("RESET session_replication_role")
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("SET max_parallel_workers_per_gather = 0")  # Their CPU would go uncounted.


def two_databases(small, large):
    """A connection to each, so that they can take turns and share the machine's slow moments."""
    from django.db import connections

    from refunds import clients

    copy_rows(1, small)
    clients.close_all()
    original = connections["default"]
    original.cursor().execute(f"CREATE DATABASE large TEMPLATE {original.settings_dict['NAME']}")
    connections["default"] = grown = original.copy()
    grown.settings_dict["NAME"] = "large"
    copy_rows(small + 1, large)
    grown.cursor().execute("CHECKPOINT")
    return original, grown


def cost_of(call, database):
    """Milliseconds of CPU, here and in PostgreSQL, and the number of queries."""
    from django.db import connections

    connections["default"] = database
    schedstat = Path(f"/proc/{database.connection.info.backend_pid}/schedstat")
    queries = []

    def cpu():
        return time.thread_time() * 1000 + int(schedstat.read_text().split()[0]) / 1e6

    def note(execute, sql, *more):
        queries.append(sql)
        return execute(sql, *more)

    started = cpu()
    with database.execute_wrapper(note):
        reply = call()
    assert reply.status_code in (200, 201), reply.content
    return cpu() - started, len(queries)


def open_desk(simulator):
    from django.conf import settings

    from refunds import clock
    from refunds.project.schema import prepare_database
    from tests.support.desk import Desk, make_cast

    prepare_database()
    real_time = SimpleNamespace(now=clock.now, advance=lambda: None)
    desk = Desk(simulator=simulator, clock=real_time, cast=make_cast(), provider_name="stripe")
    for name in ("second", "rare"):
        desk.add_account(name, simulator.provider("stripe", name))
    settings.SECOND_FACTOR_REQUIRED = False
    desk.cast.shop.roles.append("auditor")  # To read cases and the journal.
    desk.cast.shop.save()
    desk.sent(), desk.sent("900.00"), desk.request()
    return desk


def calls_to(desk):
    from django.test import Client

    from refunds.models import User
    from refunds.users.tokens import issue_token

    browser, requester = (Client(headers={"Host": "localhost"}) for _ in range(2))
    browser.force_login(User.objects.create(username="reader", roles=["operator", "approver"]))
    requester.force_login(desk.cast.requester)  # Who asked for every refund.
    token, numbers = issue_token(user=desk.cast.shop), itertools.count()
    client = Client(headers={"Host": "localhost", "Authorization": f"Bearer {token}"})

    def create():
        name = f"pi_new{next(numbers)}"
        body = {"account": "stripe", "amount": "1.00", "currency": "USD", "reason": "Returned"}
        body |= {"reference": name, "payment": name}
        return client.post("/api/v1/refunds/", body, "application/json")

    def open_page(path):
        reply = (requester if path == "/my-requests/" else browser).get(path, follow=True)
        assert reply.resolver_match.namespace == "admin", reply.redirect_chain
        return reply

    calls = {f"Page {p}": lambda p=p: open_page(p) for p in PAGES}
    calls |= {f"GET {p}": lambda p=p: client.get(f"/api/v1/{p}") for p in PATHS}
    calls["POST refunds/"] = create
    return {name: call for name, call in calls.items() if os.environ.get("ONLY", "") in name}


def measure(calls, sizes, databases):
    print(f"\n| | CPU at {sizes[0]:,} | At {sizes[1]:,} | Ratio | Queries |\n|---|---|---|---|---|")
    for name, call in calls.items():
        rounds = [[cost_of(call, database) for database in databases] for _ in range(ROUNDS)]
        small, large = (statistics.median(each[n][0] for each in rounds) for n in (0, 1))
        (_, few), (_, many) = rounds[-1]
        print(
            f"| `{name}` | {small:.1f} ms | {large:.1f} ms | {large / small:.2f} | {few}, {many} |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, Simulator() as simulator:
        os.environ.pop("DATABASE_URL", None)
        os.environ["REFUND_DESK_HOME"] = home
        os.environ["DJANGO_SETTINGS_MODULE"] = "refunds.project.settings"
        django.setup()
        sizes = [int(size) for size in sys.argv[1:]] or [10_000, 1_000_000]
        calls = calls_to(open_desk(simulator))
        measure(calls, sizes, two_databases(*sizes))
