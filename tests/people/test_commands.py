import pytest
from django.core.management import CommandError

from refunds.models import ApiToken, User
from refunds.users import tokens
from tests.people.helpers import actions, run

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("roles", ["--role admin Approver", "--role approver --role admin admin"])
def test_roles_are_listed_or_repeated(roles):
    run("add_user", "maria", *roles.split())
    assert User.objects.get().roles == ["approver", "admin"]


def test_service_user_gets_no_link():
    assert "http" not in "".join(run("add_user", "shop", "--role", "requester", "--service"))
    assert User.objects.get().is_service


@pytest.mark.parametrize("command", ["revoke_tokens", "disable_user"])
def test_tokens_end_at_once_and_for_good(command):
    run("add_user", "maria", "--role", "approver")
    run("add_user", "jon", "--role", "approver")
    first, second, jons = (run("add_token", name)[-1] for name in ("maria", "MARIA", "jon"))
    assert tokens.authenticate(first).username == "maria"
    assert first not in str(ApiToken.objects.values())

    run(command, "maria")
    run("enable_user", "maria")

    assert tokens.authenticate(first) is tokens.authenticate(second) is None
    assert tokens.authenticate(jons)
    assert actions()[3] in ("tokens_revoked", "user_disabled")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("add_user Maria --role auditor", "already a user maria"),
        ("add_user jon --role boss", "no role 'boss'"),
        ("add_user (desk) --role admin", "A name is"),
        ("add_user m\N{CYRILLIC SMALL LETTER A}ria --role admin", "A name is"),
        ("add_user jon --role admin --email jon", "not an email"),
        ("add_user jon --role admin --email MARIA@shop.example", "maria already has"),
        ("add_token jon", "no user 'jon'"),
        ("add_token maria", "maria is disabled"),
        ("reset_user maria", "maria is disabled"),
        ("disable_user \udcff", "no user"),
    ],
)
def test_refusal_names_its_cause(command, cause):
    run("add_user", "maria", "--role", "admin", "--email", "maria@shop.example")
    run("disable_user", "maria")
    with pytest.raises(CommandError, match=cause):
        run(*command.split())
    assert User.objects.count() == 1
