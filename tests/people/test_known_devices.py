import pytest
from django.test import Client

from tests.people.helpers import is_in, run
from tests.people.test_signing_in import lock_out
from tests.support.signin import PASSWORD, person, sign_in

pytestmark = pytest.mark.django_db


@pytest.fixture
def laptop():
    """Maria has signed in on it, and out again."""
    person("maria", "requester")
    client = Client()
    sign_in(client)
    client.post("/signout/")
    return client


def test_a_stranger_cannot_lock_out_a_device_that_has_signed_in(laptop):
    lock_out(Client())
    assert "Too many wrong tries" in sign_in(Client()).text
    sign_in(laptop)
    assert is_in(laptop)


def test_a_known_device_gets_five_tries_too(laptop):
    lock_out(laptop)
    assert "Too many wrong tries" in sign_in(laptop).text


def test_a_device_is_known_only_for_its_own_user(laptop):
    jon = person("jon", "requester")
    (token,) = (each.value for name, each in laptop.cookies.items() if name.startswith("device"))
    laptop.cookies[f"device-{jon.pk}"] = token
    lock_out(Client(), ["jon"] * 5)
    assert "Too many wrong tries" in sign_in(laptop, "jon").text


def test_a_reset_forgets_every_device(laptop):
    link = run("reset_user", "maria")[-1]
    Client().post(link, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    lock_out(Client())
    assert "Too many wrong tries" in sign_in(laptop).text
