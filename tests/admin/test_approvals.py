import pytest

from refunds.models import Refund
from refunds.services import approving, requesting
from tests.admin.scenes import held, look_up
from tests.batches.files import imported, rows_for


def shown(visitor, section):
    return [card["refund"] for card in visitor.get("approvals").context[section]]


def test_it_shows_only_what_this_person_may_approve_and_exceptions_apart(desk, as_):
    desk.configure(approval={"tiers": [{"currency": "USD", "approvers": 2}]})
    plain, half_approved = desk.request(), desk.approved()
    too_much = desk.request("300.00")
    for_me = desk.request(on_behalf_of="approver")
    approving.cancel_refund(refund_id=for_me.pk, actor=desk.cast.requester)
    again = requesting.replace_refund(refund_id=for_me.pk, actor=desk.cast.operator).refund
    desk.work()

    assert shown(as_("approver"), "exceptions") == [too_much]
    assert shown(as_("approver"), "ordinary") == [plain]
    assert shown(as_("second_approver"), "ordinary") == [plain, half_approved, again]
    assert "Only $250.00 of the payment is left" in as_("approver").get("approvals").words


def test_approval_covers_the_ticked_refunds_alone_and_names_each_refusal(desk, as_):
    ticked = [desk.request("10.00"), desk.request("5.00", currency="EUR"), desk.request()]
    unticked = desk.request()
    approving.cancel_refund(refund_id=ticked[2].pk, actor=desk.cast.requester)

    words = as_("approver").act("approve", *ticked).words
    desk.work()

    assert "You approved 2 refunds: €5.00 and $10.00." in words
    assert f"{ticked[2].reference} was not approved" in words
    assert [len(desk.at_provider(each)) for each in (*ticked, unticked)] == [1, 1, 0, 0]


def test_an_exception_that_was_not_on_the_screen_holds_the_refund(desk, as_):
    seen, unseen = desk.request(), desk.request()
    for refund in (seen, unseen):
        desk.provider.add_outside_refund(refund.payment_reference, 20_00)
        look_up(desk, refund)
    tokens = {f"seen-{seen.pk}": " ".join(Refund.objects.get(pk=seen.pk).concerns)}

    words = as_("approver").act("approve", seen, unseen, **tokens).words
    desk.work()

    assert f"{unseen.reference} is on hold" in words
    assert [sum(not r.outside for r in desk.at_provider(each)) for each in (seen, unseen)] == [1, 0]


def test_a_release_accepts_only_what_was_shown(desk, as_):
    refund, approver = held(desk), as_("approver")
    assert shown(approver, "held") == [refund]

    assert "It is on hold" in approver.post("release", refund.pk).words
    approver.post("release", refund.pk, seen=" ".join(refund.concerns))
    desk.work()
    assert sum(not each.outside for each in desk.at_provider(refund)) == 1


@pytest.mark.parametrize("provider_name", ["stripe", "adyen"])
def test_no_page_calls_a_payment_sound_that_the_desk_has_not_read(desk, as_):
    refund, batch = desk.request(), imported(desk, rows_for(desk, 2)).batch
    approver = as_("approver")
    assert shown(approver, "unchecked") == [refund]
    desk.work()

    listed, reviewed = approver.get("approvals").words, approver.get("batch", batch.pk).words
    is_read = desk.account == "stripe"
    assert ("No warnings" in listed) == is_read
    for words in (listed, reviewed):
        assert ("No exceptions" in words) == is_read
        assert ("2 cannot be checked" in words) != is_read


def test_someone_who_has_accepted_a_hold_is_not_offered_its_release_again(desk, as_):
    desk.configure(approval={"tiers": [{"currency": "USD", "approvers": 2}]})
    refund = desk.approve(desk.approved(), desk.cast.second_approver)
    desk.provider.add_outside_refund(refund.payment_reference, 20_00)
    desk.work()
    approving.release_refund(refund_id=refund.pk, actor=desk.cast.approver)

    for name, may_release in (("approver", False), ("second_approver", True)):
        assert as_(name).get("refund", refund.pk).context["can"]["release"] == may_release
        assert ("other than you" in as_(name).get("approvals").words) != may_release
