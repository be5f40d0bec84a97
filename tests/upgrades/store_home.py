"""Stores a busy desk's home and backup: python -m tests.upgrades.store_home VERSION

Run it once, on the code of that release. A data directory opens only in the PostgreSQL that made
it, so the home's database is kept as the SQL in its backup.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import django

from tests.upgrades.store import NOW, SECRET

HOMES = Path(__file__).parent / "homes"
ABOVE_THE_ACCOUNTS = """\
[[approval.tiers]]
currency = "USD"
up_to = "20.00"
approvers = 0
daily_total = "100.00"

[[approval.tiers]]
currency = "USD"
up_to = "200.00"
approvers = 1

[[approval.tiers]]
currency = "USD"
approvers = 2

[[subscribers]]
name = "shop"
url = "https://shop.invalid/hooks"
secret = "whsec_Z3VhcmRzIG5vdGhpbmcgYXQgYWxs"
"""


def write_config(home, simulator):
    lines = [ABOVE_THE_ACCOUNTS]
    for name in ("stripe", "adyen"):
        section = simulator.provider(name).account_config() | {"requests_per_second": 100_000}
        lines += [f"[accounts.{name}]", *(f"{k} = {json.dumps(v)}" for k, v in section.items()), ""]
    (home / "config.toml").write_text("\n".join(lines))


def main(version):
    from refunds.simulator import Simulator
    from tests.support.clock import Clock

    own_clock = Clock()
    with tempfile.TemporaryDirectory() as folder, Simulator(now=own_clock.now) as simulator:
        home, stored = Path(folder), HOMES / version
        (home / "secret_key").write_text(f"{SECRET}\n")
        write_config(home, simulator)
        os.environ.pop("DATABASE_URL", None)
        os.environ.update(
            REFUND_DESK_HOME=folder, DJANGO_SETTINGS_MODULE="refunds.project.settings"
        )
        django.setup()
        from django.core.management import call_command
        from django.db import connection

        from refunds import clients, clock
        from refunds.project.postgres.embedded import server_in
        from refunds.project.schema import prepare_database
        from tests.upgrades.history import play

        with patch.object(clock, "source", own_clock.now):
            prepare_database()
            play(simulator, own_clock, present=NOW)
            call_command("verify")
            stored.mkdir(parents=True)
            call_command("backup", stored / "desk.backup")
        shutil.copy(home / "secret_key", stored)
        # The simulator's keys look real enough to alarm a scanner, and each run has its own.
        config = (home / "config.toml").read_text()
        config = re.sub(r"(?m)^(api_key|webhook_secret) = .*", r'\1 = "left out"', config)
        (stored / "config.toml").write_text(config)
        clients.close_all()
        connection.close()
        server_in(home).release()


if __name__ == "__main__":
    main(*sys.argv[1:])
