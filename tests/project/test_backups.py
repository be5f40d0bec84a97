import json
import time
import zipfile

import psycopg
import pytest
from django.core.management import CommandError, call_command

from refunds import clients
from refunds.models import Account, Refund
from refunds.project import home, schema
from refunds.project.backups.archive import DUMP, MANIFEST
from refunds.project.schema import prepare_database

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def backup(desk, tmp_path, settings):
    """Holds one refund whose reply was lost."""
    settings.DESK_HOME, settings.RETIRED_SECRET_KEYS = tmp_path, []
    desk.sent(reference="before", fault="lost_reply")
    call_command("backup", tmp_path / "desk.backup")
    clients.close_all()  # Their connections would count as a running desk.
    return tmp_path / "desk.backup"


def references():
    return sorted(Refund.objects.values_list("reference", flat=True))


def rewritten(backup, member, change):
    path = backup.with_name("rewritten.backup")
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return path


def test_one_private_file_fills_a_new_home_whose_audit_chain_verifies(desk, backup, install):
    assert backup.stat().st_mode & 0o077 == 0
    with pytest.raises(CommandError, match="exists already"):
        call_command("backup", backup)

    new = install()
    new.configure_stripe(desk.provider)
    assert "paused" in new.run("restore", backup)
    assert home.secret_keys(new.home)[0] != home.secret_keys(new.home)[1]
    look = (
        "from django.core.management import call_command; call_command('verify');"
        "print(Refund.objects.get().state, Account.objects.get().paused)"
    )
    assert new.run("shell", "-c", look).splitlines()[-1] == "unknown True"


def test_data_is_replaced_only_on_request_and_is_saved_first(desk, backup, tmp_path):
    desk.request(reference="after")
    with pytest.raises(CommandError, match="already holds data"):
        call_command("restore", backup)
    assert references() == ["after", "before"]

    call_command("restore", backup, replace=True)
    assert references() == ["before"]
    assert Account.objects.get().paused

    (saved,) = tmp_path.glob("before-restore-*")
    call_command("restore", saved, replace=True)
    assert references() == ["after", "before"]


def test_restore_that_cannot_finish_changes_nothing(desk, backup, database_url):
    desk.request(reference="after")
    whole = backup.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for content in (b"", b"some other file", whole[:middle], flipped):
        backup.with_name("damaged").write_bytes(content)
        with pytest.raises(CommandError, match="damaged, or is not"):
            call_command("restore", backup.with_name("damaged"), replace=True)

    def from_the_future(manifest):
        return json.dumps(json.loads(manifest) | {"migrations": [["refunds", "9999_future"]]})

    with pytest.raises(CommandError, match="newer Refund Desk"):
        call_command("restore", rewritten(backup, MANIFEST, from_the_future), replace=True)
    with pytest.raises(CommandError, match="division by zero"):
        failing = rewritten(backup, DUMP, lambda sql: sql + b"SELECT 1 / 0;")
        call_command("restore", failing, replace=True)
    with (
        psycopg.connect(database_url, application_name="refund-desk"),
        pytest.raises(CommandError, match="desk is running"),
    ):
        call_command("restore", backup, replace=True)

    assert references() == ["after", "before"]
    assert not Account.objects.get().paused


def test_a_session_that_is_just_ending_is_no_running_desk(database_url, monkeypatch):
    ending, sleep = psycopg.connect(database_url, application_name="refund-desk"), time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: (ending.close(), sleep(seconds)))
    schema.refuse_while_running(then="restore")
    assert ending.closed


def test_restore_killed_after_loading_is_paused_by_the_next_process(backup, monkeypatch):
    def die():
        raise KeyboardInterrupt

    monkeypatch.setattr(schema, "prepare_database", die)
    with pytest.raises(KeyboardInterrupt):
        call_command("restore", backup, replace=True)
    prepare_database()
    assert Account.objects.get().restored_at
