from datetime import timedelta

import pytest
from django.conf import settings

from reconciliation.sums import stored
from reconciliation.verify.invariants import find_breaches
from refunds import configuration
from refunds.domain.errors import Conflict, InvalidInput
from refunds.models import Account, Case, Refund
from refunds.queries.account_names import former_names, names_of
from refunds.services import accounts, configuring
from refunds.services.renaming import rename_account
from tests.support.books import movements

KEPT_BOOKS = {"clearing_account": "stripe clearing"}


def edit_config(desk, name, **changes):
    """Without a restart."""
    section = {**desk.provider.account_config(), "requests_per_second": 100_000, **changes}
    settings.DESK_CONFIG = configuration.parse({"accounts": {name: section}})
    desk.account = name


def test_a_renamed_account_keeps_its_refunds_cases_and_books(desk):
    desk.sent()
    unknown, unsent = desk.sent(fault="lost_reply"), desk.approved()
    accounts.pause_account(name="stripe", actor=desk.cast.operator)

    edit_config(desk, "us")
    with pytest.raises(InvalidInput, match='clearing_account = "stripe clearing"'):
        rename_account(old="stripe", new="us")
    edit_config(desk, "us", **KEPT_BOOKS)
    configuring.add_new_accounts()  # As check_accounts does, run before the rename.
    assert rename_account(old="stripe", new="us")
    assert not rename_account(old="stripe", new="us")
    configuring.register_configured_accounts()

    assert Account.objects.get().paused
    accounts.resume_account(name="us", actor=desk.cast.operator)
    desk.work(minutes=1)
    assert [len(desk.at_provider(refund)) for refund in (unknown, unsent)] == [1, 1]
    assert set(Refund.objects.values_list("account", "state")) == {("us", "succeeded")}
    assert set(movements().values_list("credit_account")) == {("stripe clearing",)}
    assert not Case.objects.filter(closed_at=None).exists()
    assert list(find_breaches()) == []


def test_an_account_can_be_renamed_again_and_back(desk):
    desk.approved()
    for old, new in [("stripe", "a"), ("a", "b"), ("b", "stripe")]:
        stored.refresh(time_box=timedelta(minutes=1))
        edit_config(desk, new)
        rename_account(old=old, new=new)
        assert list(find_breaches()) == []
    assert former_names() == {"a": "stripe", "b": "stripe"}
    assert names_of("stripe") == ["stripe", "a", "b", "stripe"]


def test_a_former_name_is_never_an_account_again(desk):
    edit_config(desk, "us")
    rename_account(old="stripe", new="us")
    edit_config(desk, "stripe")
    configuring.add_new_accounts()
    with pytest.raises(InvalidInput, match="was renamed to us"):
        configuring.register_configured_accounts()
    assert Account.objects.get().name == "us"


def test_two_accounts_with_records_are_not_merged(desk):
    desk.add_account("other", desk.simulator.provider("stripe", "other"))
    desk.request()
    desk.request(account="other")
    with pytest.raises(InvalidInput, match="First change"):
        rename_account(old="stripe", new="other")
    edit_config(desk, "other")
    with pytest.raises(Conflict, match="cannot be merged"):
        rename_account(old="stripe", new="other")
    assert sorted(Refund.objects.values_list("account", flat=True)) == ["other", "stripe"]
