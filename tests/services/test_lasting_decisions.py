"""What people decided outlasts a restore, a change of config and an upgrade."""

import pytest
from django.db import transaction

from refunds.domain.errors import Conflict, InvalidInput
from refunds.models import Account, LostReference, Refund
from refunds.project.backups import replaced
from refunds.services import accounts, approving, configuring, erasure
from refunds.services.renaming import rename_account
from refunds.users import users
from tests.services.test_refusals import TIERS, failed_by_itself, paid, rejected, warnings
from tests.support.restores import end_the_wait, forget, release_all


@pytest.fixture(autouse=True)
def tiers(desk):
    desk.configure(approval={"tiers": TIERS})


def rename_in_config(desk):
    desk.configure(accounts={"main": desk._tables["accounts"][desk.account]})
    desk.account = "main"


def test_a_rejection_stays_with_its_payment_through_restore_replace(desk):
    payment, other = desk.payment(), desk.payment()
    sibling = desk.approved("60.00", payment=other)
    taken_at, backup = desk.clock.now(), transaction.savepoint()
    for each in (payment, other):
        rejected(desk, payment=each)
    newer = replaced.read(backup_taken_at=taken_at)
    transaction.savepoint_rollback(backup)
    unchanged = replaced.keep_references(newer)
    accounts.pause_after_restore(backup_taken_at=taken_at, unchanged=unchanged)

    sibling.refresh_from_db()
    assert "Suspected fraud" in sibling.restore_hold
    release_all(desk)
    end_the_wait(desk)
    later = desk.request("50.00", payment=payment)
    assert paid(desk) == []
    assert "Suspected fraud" in warnings(later)


def test_an_approval_by_someone_who_is_disabled_again_is_void(desk):
    refund = desk.request("80.00")
    desk.work()
    forget(desk)
    desk.approve(refund, desk.cast.second_approver)
    users.disable_user(name="second_approver", actor=users.COMMAND_LINE)
    release_all(desk)
    end_the_wait(desk)
    assert paid(desk) == []
    approving.release_refund(refund_id=refund.pk, actor=desk.cast.approver)
    assert paid(desk) == [80_00]


@pytest.mark.parametrize("is_waiting", [True, False])
def test_an_account_added_after_a_restore_shares_it(desk, is_waiting):
    forget(desk)
    if not is_waiting:
        end_the_wait(desk)
    other = desk.simulator.provider("adyen")
    desk.add_account("adyen", other)
    LostReference.objects.create(pk="lost", summary="It was cancelled.")
    payment = other.add_payment(250_00, "USD")
    desk.request("40.00", reference="lost", account="adyen", payment=payment)
    desk.work()
    assert other.all_refunds() == []
    assert Account.objects.get(pk="adyen").paused == is_waiting


@pytest.mark.parametrize("provider_name", ["stripe", "adyen"])
def test_a_new_name_in_the_config_is_stopped_until_the_account_is_renamed(desk):
    old, payment = desk.account, rejected(desk).payment_reference
    desk.work()
    rename_in_config(desk)
    desk.work()
    with pytest.raises(Conflict, match=f"rename_account {old} main"):
        desk.request("50.00", payment=payment)
    rename_account(old=old, new="main")
    later = desk.request("50.00", payment=payment)
    assert paid(desk) == []
    assert "Suspected fraud" in warnings(later)


def test_a_new_name_is_refused_where_the_merchant_was_never_learned(desk):
    rejected(desk)
    with pytest.raises(InvalidInput, match="rename_account stripe main"):
        rename_in_config(desk)


def test_an_account_that_still_owes_a_failed_refund_cannot_leave_the_config(desk):
    failed_by_itself(desk)
    with pytest.raises(InvalidInput, match="1 open refund"):
        rename_in_config(desk)


def test_a_second_name_takes_no_request_so_the_reference_stays_free(desk):
    desk.clock.advance(seconds=1)
    desk.add_account("again", desk.provider)
    desk.work()
    with pytest.raises(Conflict, match="already the account stripe"):
        desk.request("40.00", reference="a", account="again")
    desk.request("40.00", reference="a")
    assert paid(desk) == [40_00]


def test_waiting_refunds_get_their_warnings_after_an_upgrade(desk):
    payment = desk.payment("100.00")
    both = [desk.request(amount, payment=payment) for amount in ("80.00", "70.00")]
    desk.work()
    Refund.objects.update(concerns={})
    configuring.refresh_concerns()
    assert all("not all can be paid" in warnings(each) for each in both)
    assert paid(desk) == []


def test_erasure_leaves_the_other_payments_of_a_stranger_known_only_by_id(desk):
    for name in ("Annika Zellweger", "Bo Stone"):
        desk.request(customer=name, payment=desk.payment(customer="cus_bo"))
    desk.work()
    assert len(erasure.find_customer(text="Annika Zellweger", actor=desk.cast.admin).payments) == 1
