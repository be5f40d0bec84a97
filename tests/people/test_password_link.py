import pytest

from refunds.users import users
from tests.people.helpers import actions, is_in, run
from tests.support.signin import PASSWORD, sign_in

pytestmark = pytest.mark.django_db


@pytest.fixture
def link(clock):
    return run("add_user", "maria", "--role", "requester")[-1]


def use(client, link, password=PASSWORD):
    return client.post(link, {"new_password1": password, "new_password2": password})


def test_link_sets_a_password_once(client, link):
    assert link.startswith("http://127.0.0.1:8000/")
    assert client.get(link).status_code == 200  # As a mail scanner would.
    assert use(client, link).url == "/signin/"
    assert use(client, link, "another long phrase").status_code == 404

    sign_in(client, " Maria ")

    assert is_in(client)
    assert actions() == ["user_added", "password_set", "signed_in"]


def test_link_expires_after_three_days(client, link, clock):
    clock.advance(hours=71)
    assert client.get(link).status_code == 200
    clock.advance(hours=2)
    assert use(client, link).status_code == 404


def test_link_uses_the_public_url(configure):
    configure(public_url="https://refunds.shop.example")
    link = run("add_user", "jon", "--role", "auditor")[-1]
    assert link.startswith("https://refunds.shop.example/signin/")


@pytest.mark.parametrize("weak", ["short one", "739184620573", "password1234"])
def test_weak_password_is_refused_and_the_link_survives(client, link, weak):
    assert use(client, link, weak).context["form"].errors
    assert use(client, link).status_code == 302


def test_link_stays_dead_when_a_disabled_user_is_enabled(client, link):
    run("disable_user", "maria")
    run("enable_user", "maria")
    assert use(client, link).status_code == 404


def test_link_fits_no_other_user(client, link):
    maria = users.get_user("maria")
    jon = users.add_user(name="jon", roles=["approver"], actor=users.COMMAND_LINE)
    assert use(client, link.replace(f"/{maria.pk}/", f"/{jon.pk}/")).status_code == 404


def test_reset_ends_the_password_and_the_sessions(client, link):
    use(client, link)
    sign_in(client)

    new_link = run("reset_user", "maria")[-1]

    assert not is_in(client)
    assert sign_in(client).status_code == 200
    assert use(client, new_link).status_code == 302
