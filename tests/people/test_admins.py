"""An admin manages users, and finds no way to act as one who approves."""

import pytest

from reconciliation.verify.invariants import find_breaches
from refunds.domain.errors import NotAllowed
from refunds.models import AuditEntry, User
from refunds.users import tokens, users
from tests.people.helpers import actions
from tests.support.signin import enrol, person


@pytest.fixture
def admin(client, cast):
    enrol(cast.admin)
    client.force_login(cast.admin)
    return cast.admin


def roles_of(name):
    return users.get_user(name).roles


def test_roles_are_changed_on_the_record(client, admin, cast):
    client.post(f"/people/{cast.auditor.pk}/roles/", {"roles": ["approver", "auditor"]})

    entry = AuditEntry.objects.get(subject="user:auditor")
    assert (entry.actor, entry.before) == ("admin", {"roles": ["auditor"]})
    assert entry.after["roles"] == roles_of("auditor") == ["approver", "auditor"]
    assert not list(find_breaches())


def test_admin_cannot_change_or_disable_themselves(client, admin):
    client.post(f"/people/{admin.pk}/roles/", {"roles": ["admin", "approver"]})
    client.post(f"/people/{admin.pk}/disable/")
    admin.refresh_from_db()
    assert (admin.roles, admin.is_active) == (["admin"], True)


def test_link_is_shown_once_and_adding_a_name_again_shows_none(client, admin):
    shown = client.post("/people/new/", {"name": "maria", "roles": "requester"})
    link = shown.context["secret"]
    assert "no-store" in shown.headers["Cache-Control"]
    assert client.get(link).status_code == 200
    assert link not in client.get(f"/people/{users.get_user('maria').pk}/").text
    assert "/signin/link/" not in client.post("/people/new/", {"name": "Approver"}).text


@pytest.mark.parametrize("role", ["approver", "operator", "admin"])
def test_puppet_gets_power_only_from_a_second_admin(client, admin, role):
    assert "Ask another admin" in client.post("/people/new/", {"name": "pup", "roles": role}).text
    client.post("/people/new/", {"name": "pup"})
    with pytest.raises(NotAllowed):
        users.set_roles(name="pup", roles=[role], actor=admin)

    second = person("second", "admin")
    users.set_roles(name="pup", roles=[role], actor=second)
    assert roles_of("pup") == [role]

    users.disable_user(name="pup", actor=second)
    with pytest.raises(NotAllowed):
        users.enable_user(name="pup", actor=admin)


def test_admin_who_approves_gets_no_way_to_request(cast):
    both = person("both", "admin", "approver")
    with pytest.raises(NotAllowed):
        users.add_user(name="pup", roles=["requester"], actor=both)
    with pytest.raises(NotAllowed):
        tokens.issue_service_token(name="shop", actor=both)

    users.add_user(name="bot", roles=["auditor"], is_service=True, actor=both)
    tokens.issue_service_token(name="bot", actor=both)
    with pytest.raises(NotAllowed):
        users.set_roles(name="bot", roles=["requester"], actor=both)


def test_admin_gets_no_token_of_a_person_or_of_an_operator(client, admin, cast):
    bot = users.add_user(name="bot", roles=["operator"], is_service=True, actor=admin)
    for user in (cast.approver, cast.requester, admin, bot):
        client.post(f"/people/{user.pk}/tokens/")
        assert not user.tokens.exists()


def test_service_token_is_shown_once_and_revoked_alone(client, admin, cast):
    page = f"/people/{cast.shop.pk}/"
    old, new = (client.post(f"{page}tokens/").context["secret"] for _ in range(2))
    assert new not in client.get(page).text

    client.post(f"{page}tokens/{cast.shop.tokens.earliest('pk').pk}/")

    assert (tokens.authenticate(old), tokens.authenticate(new)) == (None, cast.shop)
    assert actions("shop") == ["token_added", "token_added", "tokens_revoked"]


@pytest.mark.parametrize(
    "operation",
    [
        lambda actor: users.add_user(name="new", roles=[], actor=actor),
        lambda actor: users.set_roles(name="shop", roles=[], actor=actor),
        lambda actor: users.disable_user(name="shop", actor=actor),
        lambda actor: users.enable_user(name="shop", actor=actor),
        lambda actor: tokens.issue_service_token(name="shop", actor=actor),
        lambda actor: tokens.revoke_tokens(name="shop", actor=actor),
    ],
)
def test_operations_need_an_admin_who_is_a_person(cast, operation):
    for actor in (cast.operator, User(username="bot", roles=["admin"], is_service=True)):
        with pytest.raises(NotAllowed):
            operation(actor)
