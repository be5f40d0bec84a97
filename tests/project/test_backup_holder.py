"""A backup holds the desk's secret. It must still be no way into the desk that it came from."""

import zipfile

import pytest
from django.core.management import call_command
from django.test import Client

from refunds import clients
from refunds.project.backups.archive import DUMP
from refunds.users import signins, users
from tests.people.helpers import is_in, run
from tests.support.signin import person, sign_in

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def path(tmp_path, settings):
    settings.DESK_HOME, settings.RETIRED_SECRET_KEYS = tmp_path, []
    return tmp_path / "desk.backup"


def test_link_or_session_made_on_a_copy_opens_nothing(path, install, settings, client):
    maria = person("maria", "approver")
    call_command("backup", path)
    copy = install(REFUND_DESK_SECRET_KEY=settings.SECRET_KEY)
    copy.run("restore", path)

    make = (
        "from django.test import Client; from refunds.users import signins;"
        "user, browser = User.objects.get(), Client(); link = signins.password_link(user);"
        "browser.force_login(user); print(link, browser.session.session_key)"
    )
    link, session = copy.run("shell", "-c", make).splitlines()[-1].split()

    client.cookies[settings.SESSION_COOKIE_NAME] = session
    assert not is_in(client)
    assert f"/{maria.pk}/" in link
    assert client.get(link).status_code == 404
    assert client.get(signins.password_link(users.get_user("maria"))).status_code == 200


def test_backup_holds_no_session_link_or_token_and_a_restore_revives_no_link(path, client):
    person("maria", "auditor")
    sign_in(client)
    link = run("add_user", "jon", "--role", "approver")[-1]
    (token,) = [word for word in " ".join(run("add_token", "maria")).split() if "rd_" in word]
    assert is_in(client)
    assert Client().get(link).status_code == 200

    call_command("backup", path)

    with zipfile.ZipFile(path) as archive:
        dump = archive.read(DUMP).decode()
    assert "maria" in dump
    for secret in (client.session.session_key, link.rstrip("/").rpartition("/")[2], token):
        assert secret not in dump
    clients.close_all()
    call_command("restore", path, replace=True)
    assert Client().get(link).status_code == 404
    assert not is_in(client)
