"""Stores a populated database in today's format: python -m tests.upgrades.store VERSION

Run it once for each release that changes the format, and never again for that version.
"""

import gzip
import io
import os
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import django

FORMATS = Path(__file__).parent / "formats"
SECRET = "the secret of the stored databases, which guard nothing at all"
NOW = datetime(2026, 5, 6, tzinfo=UTC)
PROVIDER_URL = "http://provider.invalid"  # Stands for the simulator's address in stored requests.


def populate(desk):
    from reconciliation.close.closing import close_month
    from reconciliation.close.period import Period
    from refunds.demo.month import plant_month
    from refunds.models import Account, Case
    from refunds.services import approving, cases, findings, requesting
    from refunds.services.batches.importing import import_file
    from refunds.users import tokens
    from tests.support.inbound import deliver

    cast, operator = desk.cast, {"actor": desk.cast.operator}
    plant_month(account="stripe", provider=desk.provider, cast=cast, clock=desk.clock, present=NOW)
    april = Period.month_of(date(2026, 4, 1))
    close_month(account=Account.objects.get(), month=april, note="Four are open.", **operator)
    tokens.issue_token(user=cast.shop, actor=cast.admin)
    cases.add_note(case_id=Case.objects.earliest("pk").pk, text="Asked the bank.", **operator)
    rows = (
        f"reference,account,payment,amount,currency,reason\nb1,stripe,{desk.payment()},5,USD,Rain"
    )
    import_file(file=io.BytesIO(rows.encode()), name="rain.csv", actor=cast.requester)
    approving.reject_refund(refund_id=desk.request().pk, actor=cast.approver, note="No receipt.")
    requesting.replace_refund(refund_id=desk.sent("900.00").pk, **operator)
    desk.sent(fault="stay_pending", customer="Zoë Roe", metadata={"items": [1, 2]})
    deliver(desk)
    desk.clock.set(NOW)
    unknown = desk.sent(fault="lost_request", payment=desk.payment(id="pi_unknown"))
    claim = {"outcome": "not_made", "evidence": "A letter.", "attachments": [("a.txt", b"\0\xff")]}
    findings.record_finding(refund_id=unknown.pk, **claim, **operator)


def main(version):
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.conf import settings
    from django.db import connection

    from refunds import clock
    from refunds.project.postgres.programs import installed
    from refunds.project.schema import prepare_database
    from refunds.simulator import Simulator
    from tests.support.clock import Clock
    from tests.support.desk import Desk, make_cast

    settings.SECRET_KEY, own_clock = SECRET, Clock()
    clock.source = own_clock.now
    prepare_database()
    with Simulator(now=own_clock.now) as simulator:
        desk = Desk(simulator=simulator, clock=own_clock, cast=make_cast(), provider_name="stripe")
        populate(desk)
        base_url = desk.provider.account_config()["base_url"]
    server = connection.get_connection_params()
    address = [f"--host={server['host']}", f"--username={server['user']}", server["dbname"]]
    command = [installed("pg_dump")[0].path, "--inserts", "--no-owner", "--no-acl", *address]
    dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    lines = (line for line in dump.splitlines() if not line.startswith(("--", "\\")))
    sql = "\n".join(lines).replace(f"{base_url}/v1/", f"{PROVIDER_URL}/v1/")
    with gzip.open(FORMATS / f"{version}.sql.gz", "xt") as file:
        file.write(sql)


if __name__ == "__main__":
    main(*sys.argv[1:])
