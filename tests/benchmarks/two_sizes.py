"""What a request costs against a small database and a large one.

It needs Linux, for PostgreSQL's CPU time. ROUNDS sets how often each request is made, and ONLY
keeps to those whose name contains it.
"""

import os
import statistics
import time
from pathlib import Path

from django.db import connections


def two_databases(fill_small, fill_large):
    """A connection to each, so that they can take turns and share the machine's slow moments.

    The large one starts as a copy of the filled small one.
    """
    from refunds import clients

    fill_small()
    clients.close_all()
    small = connections["default"]
    small.cursor().execute(f"CREATE DATABASE large TEMPLATE {small.settings_dict['NAME']}")
    connections["default"] = large = small.copy()
    large.settings_dict["NAME"] = "large"
    fill_large()
    for database in (small, large):  # The CPU of parallel workers would go uncounted.
        database.cursor().execute("SET max_parallel_workers_per_gather = 0")
    return small, large


def page_opener(user):
    """A function that opens a page of the dashboard as that user."""
    from django.test import Client

    browser = Client(headers={"Host": "localhost"})
    browser.force_login(user)

    def open_page(path):
        reply = browser.get(path, follow=True)
        assert reply.resolver_match.namespace == "admin", reply.redirect_chain
        return reply

    return open_page


def api_client(user):
    from django.test import Client

    from refunds.users.tokens import issue_token

    token = issue_token(user=user)
    return Client(headers={"Host": "localhost", "Authorization": f"Bearer {token}"})


def cost_of(call, database):
    """Milliseconds of CPU, here and in PostgreSQL, and the number of queries."""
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


def compare(calls, sizes, databases, *, goal, rounds):
    """Prints a row for each named call: the median costs, and their ratio beside the goal."""
    print(f"\n| | CPU at {sizes[0]:,} | At {sizes[1]:,} | Ratio | Goal | Queries |")
    print("|---" * 6 + "|")
    rounds = int(os.environ.get("ROUNDS", rounds))
    for name, call in calls.items():
        if os.environ.get("ONLY", "") not in name:
            continue
        costs = [[cost_of(call, database) for database in databases] for _ in range(rounds)]
        small, large = (statistics.median(each[n][0] for each in costs) for n in (0, 1))
        (_, few), (_, many) = costs[-1]
        ratio = f"{large / small:.2f}" if large / small <= goal else f"**{large / small:.2f}**"
        cells = (f"`{name}`", f"{small:.1f} ms", f"{large:.1f} ms", ratio, goal, f"{few}, {many}")
        print("|", " | ".join(map(str, cells)), "|", flush=True)
