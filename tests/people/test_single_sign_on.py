import pytest

from refunds.models import AuditEntry, User
from tests.people.helpers import actions, is_in, run
from tests.people.mocks import Issuer, serving
from tests.support.signin import code_for, enrol, person, sign_in

pytestmark = pytest.mark.django_db
MARIA = {"sub": "17", "email": "Maria@shop.example", "email_verified": True}


@pytest.fixture
def issuer(configure):
    with serving(Issuer()) as issuer:
        issuer.config = {
            "issuer": issuer.url,
            "client_id": "desk",
            "client_secret": "client-secret",
        }
        configure(signin={"oidc": issuer.config})
        yield issuer


@pytest.fixture
def maria():
    return person("maria", "requester", email="maria@shop.example")


def visit(client, issuer, query="", **claims):
    return client.get(issuer.authorize(client.get(f"/signin/oidc/start/{query}").url, **claims))


def test_existing_user_signs_in_and_gains_no_role(client, issuer, maria):
    assert "/signin/oidc/start/" in client.get("/signin/").text
    visit(client, issuer, **MARIA, roles=["admin"], groups=["approver"])

    assert is_in(client)
    assert User.objects.get().roles == ["requester"]
    assert actions()[-2:] == ["sso_linked", "signed_in"]


@pytest.mark.parametrize(
    "claims",
    [
        {"email": "stranger@shop.example", "preferred_username": "maria"},
        {"email_verified": False},
        {"email_verified": None},
        {"email": ""},
    ],
)
def test_login_that_matches_nobody_is_refused(client, issuer, maria, claims):
    person("no-email", "requester")
    reply = visit(client, issuer, **MARIA | claims)

    assert "No user of the desk matches" in client.get(reply.url).text
    assert not is_in(client)
    assert User.objects.count() == 2


def test_issuer_can_be_trusted_with_addresses(client, issuer, maria, configure):
    configure(signin={"oidc": issuer.config | {"trust_email": True}})
    visit(client, issuer, sub="17", email="maria@shop.example")
    assert is_in(client)


def test_address_given_to_someone_else_opens_nothing_until_a_reset(client, issuer, maria):
    visit(client, issuer, **MARIA)
    client.post("/signout/")

    visit(client, issuer, **MARIA | {"sub": "18"})
    assert not is_in(client)

    run("reset_user", "maria")
    visit(client, issuer, **MARIA | {"sub": "18"})
    assert is_in(client)


def test_same_subject_at_another_issuer_is_another_person(client, issuer, maria, configure):
    visit(client, issuer, **MARIA)
    client.post("/signout/")
    with serving(Issuer()) as other:
        configure(signin={"oidc": issuer.config | {"issuer": other.url}})
        visit(client, other, **MARIA | {"email": "stranger@shop.example"})
    assert not is_in(client)


def test_password_link_ends_at_the_first_single_sign_on(client, issuer):
    link = run("add_user", "maria", "--role", "auditor", "--email", "maria@shop.example")[-1]
    visit(client, issuer, **MARIA)
    assert client.get(link).status_code == 404


def test_disabled_user_stays_out(client, issuer, maria):
    visit(client, issuer, **MARIA)
    run("disable_user", "maria")
    visit(client, issuer, **MARIA)
    run("enable_user", "maria")
    assert not is_in(client)


def test_second_factor_is_still_asked_for(client, issuer, maria):
    key = enrol(maria)
    assert visit(client, issuer, **MARIA).url == "/signin/code/"
    assert not is_in(client)
    client.post("/signin/code/", {"code": code_for(key)})
    assert is_in(client)
    assert AuditEntry.objects.get(action="signed_in").after == {
        "methods": ["socialaccount", "totp"]
    }


def test_approver_with_no_password_can_enrol_late_in_a_session(client, issuer, clock):
    run("add_user", "maria", "--role", "approver", "--email", "maria@shop.example")
    visit(client, issuer, **MARIA)
    clock.advance(hours=1)
    assert "Add a second factor" in client.get("/", follow=True).text


def test_login_cannot_be_tied_to_the_session_that_is_open(client, issuer, maria):
    sign_in(client)
    visit(client, issuer, "?process=connect", sub="99", email="x@shop.example", email_verified=True)
    assert not maria.socialaccount_set.exists()


def test_token_for_another_client_is_refused(client, issuer, maria):
    issuer.audience = "another-app"
    assert visit(client, issuer, **MARIA).url == "/signin/"
    assert not is_in(client)


def test_issuer_that_is_down_gives_a_message(client, issuer):
    issuer.is_down = True
    assert "did not complete" in client.get("/signin/oidc/start/", follow=True).text


def test_nothing_is_offered_without_the_config(client):
    assert "/signin/oidc/" not in client.get("/signin/").text
    assert client.get("/signin/oidc/start/").status_code == 404
    assert client.get("/signin/oidc/callback/").status_code == 404
