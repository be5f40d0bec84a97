"""A home and a backup that a release made open whole. `history` says what they hold."""

import json
import shutil
import subprocess
import tomllib
import zipfile
from collections import Counter
from contextlib import contextmanager
from fnmatch import fnmatch
from types import SimpleNamespace

import psycopg
import pytest
from django.conf import global_settings
from django.db import connection
from psycopg.conninfo import make_conninfo

from reconciliation.verify.invariants import find_breaches
from refunds import clients, configuration
from refunds.domain.errors import Conflict
from refunds.domain.states import UNRESOLVED, UNSENT, State
from refunds.models import Adjustment, Balance, Batch, Case, JournalEntry, Refund, User
from refunds.project.backups.archive import DUMP
from refunds.project.home import secret_keys
from refunds.project.postgres import embedded, supervisor
from refunds.project.postgres.programs import installed
from refunds.project.schema import prepare_database
from refunds.services.requesting import replace_refund
from refunds.simulator import Simulator
from refunds.worker.inline import work_until_idle
from tests.project.installation import Installation
from tests.support import restores, signin
from tests.upgrades.store import NOW
from tests.upgrades.store_home import HOMES

pytestmark = pytest.mark.parametrize("release", sorted(HOMES.iterdir()), ids=lambda path: path.name)

# Columns that a migration has moved, each with the refund whose payment shows that it arrived.
MOVED = {"refunds_refund.accepted_concerns": "concern_accepted"}
DERIVED_AGAIN = "refunds_searchentry."  # `test_formats` searches for the refunds.
# The only stored values that may change.
CHANGED_BY_OPENING = ["*.audit_length", "*.audit_hash", "*.audit_seal"]  # The ends of chains.
CHANGED_BY_RESTORING = [*CHANGED_BY_OPENING, "refunds_account.*"]
CHANGED_BY_HOLDING = {  # Only of a refund that the restore holds, and of its cases.
    *(f"refunds_refund.{name}" for name in ("hold", "concerns", "next_action_at", "updated_at")),
    "refunds_case.summary",
}
ITS_OWN = ("refunds_case.refund_id", "refunds_providerrefund.refund_id")
_KEYS = """SELECT indrelid::regclass::text, attname FROM pg_index
    JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
    JOIN pg_class ON pg_class.oid = indrelid
    WHERE indisprimary AND relnamespace = 'public'::regnamespace"""


@pytest.fixture
def old(release, tmp_path, clock):
    """The stored files, with this run's simulator in place of the one that they name."""
    clock.set(NOW)
    text = (release / "config.toml").read_text()
    desk, backup = Installation(tmp_path / "home"), tmp_path / "desk.backup"
    with Simulator(now=clock.now, seed=1) as simulator:  # Its ids must not repeat stored ones.
        addresses = {}
        for name, stored in tomllib.loads(text)["accounts"].items():
            section = simulator.provider(name).account_config()
            addresses[f"{stored['base_url']}/".encode()] = f"{section['base_url']}/".encode()
            for key, value in section.items():
                was = f"{key} = {json.dumps(stored[key])}" if key in stored else None
                text = text.replace(was, f"{key} = {json.dumps(value)}", 1) if was else text
        desk.configure(text)
        with zipfile.ZipFile(release / backup.name) as source, zipfile.ZipFile(backup, "w") as copy:
            for name in source.namelist():
                content = source.read(name)
                for before, after in addresses.items():
                    content = content.replace(before, after)
                copy.writestr(name, content)
        yield SimpleNamespace(desk=desk, backup=backup, stripe=simulator.provider("stripe"))
    embedded.server_in(desk.home).release()


def database_of(desk):
    host = embedded.server_in(desk.home).attach()
    return make_conninfo(host=host, user=supervisor.USER, dbname=embedded.DATABASE)


def load(backup, address):
    with zipfile.ZipFile(backup) as archive:
        options = ["--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1"]
        command = [installed("psql")[0].path, *options, address]
        subprocess.run(command, input=archive.read(DUMP), capture_output=True, check=True)


def values_in(address):
    """Every value in the database, by its table and column, and its row's key."""
    with psycopg.connect(address, options="-c TimeZone=UTC") as database:
        return {
            (f"{table}.{column}", row[key]): value
            for table, key in database.execute(_KEYS).fetchall()
            for (row,) in database.execute(f"SELECT to_jsonb(each) FROM {table} each")
            for column, value in row.items()
        }


def assert_kept(before, after, *, but):
    before = {place: value for place, value in before.items() if place[0] not in MOVED}
    before = {p: v for p, v in before.items() if not p[0].startswith(DERIVED_AGAIN)}
    assert {column for column, _ in before.keys() - after.keys()} == set(), "rows are gone"
    # Opening the balances gives cases to some refunds, and books what was paid beside them.
    new_cases = (p for p in after.keys() - before.keys() if p[0] == "refunds_case.refund_id")
    for place in new_cases:
        before.pop(("refunds_refund.updated_at", after[place]), None)
    before = {p: v for p, v in before.items() if v or p[0] != "refunds_providerrefund.is_booked"}
    # The refund whose mismatch people had closed is now paid, which ends its cases.
    paid = {k for (c, k), v in before.items() if (c, v) == ("refunds_refund.reference", "mismatch")}
    paid |= {k for (c, k), v in before.items() if c in ITS_OWN and v in paid}
    before = {(column, key): value for (column, key), value in before.items() if key not in paid}
    changed = {column for (column, key), value in before.items() if after[column, key] != value}
    assert {column for column in changed if not any(fnmatch(column, b) for b in but)} == set()
    states = {value for (column, _), value in before.items() if column == "refunds_refund.state"}
    assert states == set(State)


@pytest.fixture
def opened(transactional_db, settings):
    """Points this process at a home, as if it had started there."""

    @contextmanager
    def open_home(home):
        own = dict(connection.settings_dict)
        settings.DESK_HOME = home
        settings.SECRET_KEY, *settings.RETIRED_SECRET_KEYS = secret_keys(home)
        settings.DESK_CONFIG = configuration.parse(
            tomllib.loads((home / "config.toml").read_text())
        )
        settings.PASSWORD_HASHERS = global_settings.PASSWORD_HASHERS
        connection.close()
        connection.settings_dict.update(HOME=home, NAME=embedded.DATABASE)
        try:
            prepare_database()
            yield
        finally:
            clients.close_all()
            connection.close()
            connection.settings_dict.update(own)

    return open_home


def refund(reference):
    return Refund.objects.filter(reference=reference).latest("generation")


def as_it_was(stripe):
    """Gives the new simulator the payments, and what was made for unfinished refunds."""
    for payment in Refund.objects.filter(account="stripe", currency="USD").distinct("payment"):
        stripe.add_payment(250_00, "USD", id=payment.payment_reference)
    stripe.add_outside_refund("pi_held", 30_00)
    stripe.add_outside_refund("pi_sending", 100_00, marker=refund("sending").key)


def paid_since(stripe):
    made = (each for each in stripe.all_refunds() if not each.outside)
    return Counter(each.payment_id.removeprefix("pi_") for each in made)


def post(client, reference, action, *, by):
    path = f"/api/v1/refunds/{refund(reference).pk}/{action}/"
    headers = {"authorization": f"Bearer rd_token-of-{by}"}
    return client.post(path, {}, content_type="application/json", headers=headers).status_code


def assert_people_can_work(client):
    assert signin.sign_in(client).url.startswith("/signin/code/")
    assert post(client, "half_approved", "approve", by="left") == 401
    operator = User.objects.get(username="operator")
    for name in ("paid_another_way", "not_owed", "returned_then_paid_another_way"):
        with pytest.raises(Conflict, match="closed as"):
            replace_refund(refund_id=refund(name).pk, actor=operator)
    assert post(client, "awaiting_approval", "approve", by="approver") == 200
    client.force_login(User.objects.get(username="auditor"))
    for each in Refund.objects.exclude(currency="EUR"):
        assert each.reference in client.get(f"/refunds/{each.pk}/").text
    for batch in Batch.objects.all():
        assert batch.name in client.get(f"/batches/{batch.pk}/").text
    for case in Case.objects.all():
        assert client.get(f"/cases/{case.pk}/", follow=True).status_code == 200


def assert_balances_are_open():
    assert not Case.objects.filter(closed_at=None, recorded_step="").exists()
    assert {each.refund.reference: each.kind for each in Adjustment.objects.all()}.items() >= {
        "paid_another_way": "paid_another_way",
        "returned_then_paid_another_way": "paid_another_way",
    }.items()
    assert not JournalEntry.objects.filter(adjustment__isnull=False).exists()
    assert Case.objects.get(kind="overpaid", closed_at=None).refund == refund("duplicate")
    accepted = Balance.objects.get(reference="mismatch")
    assert refund("mismatch").state == "succeeded"
    assert accepted.paid_minor == refund("mismatch").provider_refunds.get().amount_minor
    opened = JournalEntry.objects.filter(kind="opening")
    assert {each.refund.reference: each.amount_minor for each in opened} == {
        each.reference: abs(each.outstanding_minor)
        for each in Balance.objects.exclude(outstanding_minor=0).exclude(account="fragment")
    } | {"mismatch": accepted.owed_minor}


def work(clock):
    for _ in range(3):
        clock.advance(minutes=5)
        work_until_idle()


def test_a_home_opens_whole_and_finishes_its_work(release, old, opened, clock, client):
    shutil.copy(release / "secret_key", old.desk.home)
    load(old.backup, address := database_of(old.desk))
    before = values_in(address)

    old.desk.run("verify")

    assert_kept(before, values_in(address), but=CHANGED_BY_OPENING)
    with opened(old.desk.home):
        as_it_was(old.stripe)
        assert_balances_are_open()
        assert_people_can_work(client)
        work(clock)
        assert paid_since(old.stripe) == Counter(
            ["approved", "awaiting_approval", "unknown", *MOVED.values()]
        )
        assert refund("sending").state == refund("unknown").state == "succeeded"
        assert refund("held").hold
        assert list(find_breaches()) == []


def test_a_backup_restores_whole_into_a_new_home(old, opened, clock, client, empty_database_url):
    load(old.backup, empty_database_url)

    old.desk.run("restore", old.backup)
    address = database_of(old.desk)
    old.desk.run("verify")

    before, after = values_in(empty_database_url), values_in(address)
    held = {
        key for (c, key), value in after.items() if c == "refunds_refund.restore_hold" and value
    }
    paid_in_part = {key for key in held if after["refunds_refund.state", key] == "succeeded"}
    assert {after["refunds_refund.reference", k] for k in paid_in_part} == {"mismatch", "replaced"}
    states = {after["refunds_refund.state", key] for key in held - paid_in_part}
    assert states == UNSENT | UNRESOLVED | {"failed"}
    held |= {key for (c, key), v in after.items() if c == "refunds_case.refund_id" and v in held}
    before = {
        (c, k): v for (c, k), v in before.items() if c not in CHANGED_BY_HOLDING or k not in held
    }
    assert_kept(before, after, but=CHANGED_BY_RESTORING)
    with opened(old.desk.home):
        as_it_was(old.stripe)
        assert_people_can_work(client)
        work(clock)
        assert paid_since(old.stripe) == {}
        assert refund("sending").state == "succeeded"

        cast = SimpleNamespace(**{user.username: user for user in User.objects.all()})
        desk = SimpleNamespace(account="stripe", clock=clock, cast=cast)
        restores.end_the_wait(desk)
        work(clock)
        assert paid_since(old.stripe) == {}
        restores.release_all(desk)
        work(clock)
        # The wait outlasts the replay window, so the unknown one is left to a finding.
        assert paid_since(old.stripe) == Counter(["approved", "awaiting_approval", *MOVED.values()])
        assert list(find_breaches()) == []
