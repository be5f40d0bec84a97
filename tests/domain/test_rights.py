"""The table of who may do what."""

import re
from pathlib import Path

import pytest

from refunds.domain import rights
from refunds.domain.errors import NotAllowed
from refunds.domain.rights import Role
from refunds.models import User

RIGHTS = rights.BY_NAME


def allowed(*roles, **fields):
    user = User(pk=1, roles=list(roles), **fields)
    return {name for name, right in RIGHTS.items() if right.allows(user)}


def test_a_monitor_reads_the_metrics_alone():
    assert allowed(Role.MONITOR) == {"READ_METRICS"}


def test_an_auditor_only_reads():
    assert allowed(Role.AUDITOR) == {name for name in RIGHTS if name.startswith("READ_")}


def test_a_requester_decides_nothing():
    assert allowed(Role.REQUESTER) == {"READ_REFUNDS", "REQUEST", "CANCEL", "REPLACE"}


def test_a_disabled_user_may_do_nothing():
    assert allowed(*Role) == set(RIGHTS)
    assert allowed(*Role, is_active=False) == set()


@pytest.mark.parametrize("name", ["APPROVE", "RELEASE", "CONFIRM", "END_RESTORE_WAIT"])
def test_a_program_is_never_the_second_person(name):
    with pytest.raises(NotAllowed, match="needs a person"):
        RIGHTS[name].require(User(roles=list(Role), is_service=True))


@pytest.mark.parametrize(
    ("right", "role", "requesters", "may"),
    [
        (rights.CANCEL, Role.REQUESTER, {1}, True),
        (rights.CANCEL, Role.REQUESTER, {2, None}, False),
        (rights.CANCEL, Role.APPROVER, {2}, True),
        (rights.REPLACE, Role.APPROVER, {2}, False),
        (rights.REPLACE, Role.OPERATOR, {2}, True),
    ],
)
def test_a_requester_acts_only_on_their_own(right, role, requesters, may):
    assert (right.why_not_theirs(User(pk=1, roles=[role]), requesters, "do") is None) == may


def test_templates_ask_only_for_rights_that_exist():
    """A misspelt one would hide its button from everyone, with no error."""
    pages = (Path(__file__).parents[2] / "templates").rglob("*.html")
    asked = {name for page in pages for name in re.findall(r"\bmay\.(\w+)", page.read_text())}
    assert asked
    assert asked <= {name.lower() for name in RIGHTS}
