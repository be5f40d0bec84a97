import pytest
from allauth.mfa.models import Authenticator
from django.test import Client

from refunds.store.unit_of_work import UnitOfWork
from refunds.users import signins, tokens, users
from tests.people.helpers import actions, is_in, run
from tests.support.signin import PASSWORD, code_for, enrol, person, sign_in

pytestmark = pytest.mark.django_db
ADD = "/account/second-factor/add/"


@pytest.fixture
def maria():
    return person("maria", "approver")


def turn_on(client):
    key = client.get(ADD).context["form"].secret
    return key, client.post(ADD, {"code": code_for(key)}, follow=True).context["unused_codes"]


def signs_in_with(code):
    client = Client()
    sign_in(client)
    assert not is_in(client)
    client.post("/signin/code/", {"code": code})
    return is_in(client)


@pytest.mark.parametrize("role", ["approver", "operator", "admin"])
def test_powerful_role_opens_nothing_without_it(client, role):
    person("maria", "auditor")
    sign_in(client)
    assert client.get("/").status_code == 200

    run("set_roles", "maria", "--role", role)

    for path in ("/", "/people/", "/account/password/"):
        assert client.get(path).url == client.post(path).url == ADD
    turn_on(client)
    assert client.get("/").status_code == 200


def test_demo_does_not_ask(client, maria, settings):
    settings.DEMO = True
    sign_in(client)
    assert is_in(client)


def test_enrolling_ends_sessions_that_had_only_the_password(client, maria):
    thief = Client()
    sign_in(thief), sign_in(client)
    turn_on(client)
    assert is_in(client)
    assert not is_in(thief)


def test_each_code_works_once(client, maria):
    sign_in(client)
    key, recovery = turn_on(client)

    for code in (code_for(key), recovery[0]):
        assert signs_in_with(code)
        assert not signs_in_with(code)
    assert recovery[1] not in client.get("/account/recovery-codes/").text


@pytest.mark.parametrize("form", [{}, {"code": ""}, {"code": "é\x00"}, {"credential": "{}"}])
def test_odd_answer_to_the_code_page_opens_nothing(client, maria, form):
    enrol(maria)
    sign_in(client)
    assert client.post("/signin/code/", form).status_code == 200
    assert not is_in(client)


def test_five_wrong_codes_lock_the_user_out(maria):
    key = enrol(maria)
    for _ in range(5):
        signs_in_with("0")
    assert not signs_in_with(code_for(key))
    assert actions()[2:] == ["sign_in_failed"] * 5 + ["locked_out"]


def test_changes_are_audited_and_need_a_fresh_sign_in(client, maria, clock):
    sign_in(client)
    _, old_codes = turn_on(client)
    client.post("/account/recovery-codes/renew/")
    assert not signs_in_with(old_codes[0])
    clock.advance(hours=1)

    asked = client.post("/account/second-factor/remove/")
    assert Authenticator.objects.exists()
    client.post(asked.url, {"password": PASSWORD})

    assert client.get("/").url == ADD
    assert [action for action in actions()[3:] if action != "sign_in_failed"] == [
        "second_factor_added",
        "recovery_codes_renewed",
        "second_factor_removed",
    ]


def test_no_change_stands_without_its_audit_entry(client, maria, monkeypatch):
    sign_in(client)
    monkeypatch.setattr(UnitOfWork, "audit", lambda *args, **kwargs: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        turn_on(client)
    assert not Authenticator.objects.exists()


def test_key_is_encrypted_and_follows_the_secret_as_it_rotates(maria, settings):
    key = enrol(maria)
    assert key not in str(Authenticator.objects.get().data)
    old, settings.SECRET_KEY = settings.SECRET_KEY, "n" * 60
    assert not signs_in_with(code_for(key))

    settings.RETIRED_SECRET_KEYS = [old]
    assert signs_in_with(code_for(key))

    settings.RETIRED_SECRET_KEYS = []
    assert signs_in_with(code_for(key, steps_ahead=1))


def test_reset_keeps_it_unless_asked(maria):
    enrol(maria)
    run("reset_user", "maria")
    assert Authenticator.objects.exists()
    run("reset_user", "maria", "--second-factor")
    assert not Authenticator.objects.exists()


def test_tokens_end_with_the_second_factor(maria):
    token = tokens.issue_token(user=maria)
    assert "tokens still work" in run("reset_user", "maria")[0]
    assert tokens.authenticate(token) == maria
    run("reset_user", "maria", "--second-factor")
    assert tokens.authenticate(token) is None


def test_reset_lifts_the_lockout_on_codes(maria):
    enrol(maria)
    for _ in range(5):
        signs_in_with("0")

    run("reset_user", "maria", "--second-factor")

    signins.set_password(user=users.get_user("maria"), password=PASSWORD)
    assert signs_in_with(code_for(enrol(maria)))
