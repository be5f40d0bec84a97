import time

import pytest
from django.contrib.sessions.models import Session
from django.core.cache import caches
from django.test import Client

from refunds.models import AuditEntry, CacheEntry, User
from refunds.tasks import delete_expired
from tests.people.helpers import actions, is_in, run
from tests.support.signin import PASSWORD, person, sign_in

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def maria(db):
    return person("maria", "requester")


def lock_out(client, names=("maria",) * 5):
    for number, name in enumerate(names):
        sign_in(client, name, "wrong", REMOTE_ADDR=f"192.0.2.{number}")


def test_signing_in_and_out_is_audited(client):
    sign_in(client, password="wrong")
    sign_in(client)
    client.get("/signout/")
    assert is_in(client)
    client.post("/signout/")

    assert not is_in(client)
    assert actions()[2:] == ["sign_in_failed", "signed_in", "signed_out"]


def test_five_wrong_passwords_lock_a_name_for_fifteen_minutes(client, monkeypatch):
    lock_out(client, ["maria", "MARIA", " Maria", "mariA", "maria"])
    del caches["default"]  # Another process has only the database to go by.

    assert "Too many wrong tries" in sign_in(Client()).text
    assert sign_in(client, "mar\N{LATIN SMALL LETTER DOTLESS I}a").status_code == 200
    assert actions()[2:] == ["sign_in_failed"] * 5 + ["locked_out"]

    later = time.time() + 901
    monkeypatch.setattr(time, "time", lambda: later)
    sign_in(client)
    assert is_in(client)


def test_failures_from_a_shared_address_lock_nobody_else_out(client):
    for number in range(32):
        sign_in(client, f"guess-{number}", "wrong")
    sign_in(client)
    assert is_in(client)


def test_unknown_name_looks_like_a_known_one_and_is_not_recorded(client):
    def errors(name):
        return [sign_in(client, name, "wrong").context["form"].errors for _ in range(6)]

    assert errors("typed-my-password-here") == errors("maria")
    assert set(AuditEntry.objects.values_list("subject", flat=True)) == {"user:maria"}


def test_reset_lifts_a_lockout(client):
    lock_out(client)
    link = run("reset_user", "maria")[-1]
    client.post(link, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    sign_in(client)
    assert is_in(client)


def test_session_ends_after_twelve_hours_however_busy(client, clock):
    sign_in(client)
    clock.advance(hours=11, minutes=59)
    assert is_in(client)
    clock.advance(minutes=2)
    assert not is_in(client)


def test_session_does_not_come_back_with_an_enabled_user(client):
    sign_in(client)
    run("disable_user", "maria")
    assert sign_in(Client()).url == "/signin/disabled/"
    run("enable_user", "maria")
    assert not is_in(client)


def test_changing_a_password_ends_the_other_sessions(client):
    other = Client()
    sign_in(other), sign_in(client)
    new = dict.fromkeys(["password1", "password2"], "a new and longer phrase")

    client.post("/account/password/", {"oldpassword": PASSWORD, **new})

    assert is_in(client)
    assert not is_in(other)
    assert actions()[-1] == "password_set"


def test_service_user_cannot_sign_in(client):
    User.objects.update(is_service=True)
    sign_in(client)
    assert not is_in(client)


def test_sign_in_leads_to_no_other_site(client):
    reply = client.post("/signin/?next=//other.example/", {"login": "maria", "password": PASSWORD})
    assert reply.url == "/"


@pytest.mark.parametrize("path", ["/signin/", "/", "/people/", "/accounts/signup/"])
def test_pages_allow_only_the_desks_own_assets(client, path):
    sign_in(client) if path != "/signin/" else None
    rules = client.get(path).headers["Content-Security-Policy"].split("; ")
    assert "default-src 'none'" in rules
    assert {source for rule in rules for source in rule.split()[1:]} == {
        "'self'",
        "'none'",
        "data:",
    }


def test_only_what_has_expired_is_deleted(client):
    sign_in(client)
    Session.objects.update(expire_date="2020-01-01T00:00Z")
    caches["default"].set("old", 1, timeout=-3600)
    lock_out(Client())

    delete_expired()

    assert not Session.objects.exists()
    assert not CacheEntry.objects.filter(cache_key__endswith=":old").exists()
    assert "Too many wrong tries" in sign_in(Client()).text
