"""The dashboard at 10,000 refunds and at 1,000,000: python -m tests.benchmarks.pages [SMALL LARGE]

The rows are those of the API's benchmark, with the same 60 open cases at both sizes.
"""

import itertools
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

import django

from refunds.simulator import Simulator
from tests.benchmarks.api import copy_rows, cost_of

PATHS = (
    "/",
    "/?tab=desk",
    "/?tab=closed",
    "/approvals/",
    "/refunds/",
    "/refunds/?state=unknown",
    "/refunds/?q=77",
    "/refunds/?q=copy",
    f"/refunds/{UUID(int=50)}/",
)


def measure(sizes, simulator):
    from django.test import Client

    from refunds import clock
    from refunds.models import User
    from refunds.project.schema import prepare_database
    from tests.support.desk import Desk, make_cast

    prepare_database()
    real_time = SimpleNamespace(now=clock.now, advance=lambda: None)
    desk = Desk(simulator=simulator, clock=real_time, cast=make_cast(), provider_name="stripe")
    for name in ("second", "rare"):
        desk.add_account(name, simulator.provider("stripe", name))
    desk.sent(), desk.sent("900.00"), desk.request()
    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.create(username="reader", roles=["operator", "approver"]))

    def open_page(path):
        reply = client.get(path, follow=True)
        assert reply.resolver_match.namespace == "admin", reply.redirect_chain
        return reply

    columns = []
    for copied, size in itertools.pairwise([0, *sizes]):
        copy_rows(copied + 1, size)
        columns.append([cost_of(lambda path=path: open_page(path)) for path in PATHS])
    print(f"At {sizes[0]:,} and {sizes[1]:,}".ljust(54), "  ms of CPU  ratio     pages read")
    for path, (small, few), (large, many) in zip(PATHS, *columns, strict=True):
        print(f"{path:<54}{small:6.1f}{large:6.1f}{large / small:7.2f}{few:7}{many:8}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, Simulator() as simulator:
        os.environ.pop("DATABASE_URL", None)
        os.environ["REFUND_DESK_HOME"] = home
        os.environ["DJANGO_SETTINGS_MODULE"] = "refunds.project.settings"
        Path(home, "config.toml").write_text("[signin]\nrequire_second_factor = false")
        django.setup()
        measure([int(size) for size in sys.argv[1:]] or [10_000, 1_000_000], simulator)
