import pytest

from refunds.domain.errors import Conflict, NotAllowed
from refunds.models import User
from refunds.services.approving import approve_refund, cancel_refund, reject_refund, release_refund
from refunds.services.requesting import replace_refund

TIERS = [
    {"currency": "USD", "up_to": "50.00", "approvers": 0, "daily_total": "100.00"},
    {"currency": "USD", "up_to": "150.00", "approvers": 1},
    {"currency": "USD", "approvers": 2},
]


@pytest.fixture
def tiered(desk):
    desk.configure(approval={"tiers": TIERS})
    return desk


def test_nobody_approves_what_was_requested_by_or_for_them(desk):
    both = User.objects.create(username="both", roles=["requester", "approver", "admin"])
    own = desk.request(actor=both)
    cancel_refund(refund_id=own.pk, actor=both)
    replaced_by_another = replace_refund(refund_id=own.pk, actor=desk.cast.operator).refund

    for refund in (
        desk.request(actor=both),
        desk.request(on_behalf_of="BOTH"),
        replaced_by_another,
    ):
        with pytest.raises(NotAllowed, match="by you or for you"):
            desk.approve(refund, both)


@pytest.mark.parametrize(
    "user",
    [
        {"roles": ["approver"], "is_service": True},
        {"roles": ["approver"], "is_active": False},
        {"roles": ["admin", "operator"], "is_superuser": True},
    ],
)
def test_only_an_active_person_with_the_role_approves(desk, user):
    with pytest.raises(NotAllowed):
        desk.approve(desk.request(), User.objects.create(username="someone", **user))


def test_approving_twice_counts_once(tiered):
    refund = tiered.request("200.00")
    tiered.approve(refund)
    assert tiered.approve(refund).state == "awaiting_approval"
    assert tiered.approve(refund, tiered.cast.second_approver).state == "approved"


def test_a_rejected_refund_cannot_be_approved(desk):
    refund = desk.request()
    reject_refund(refund_id=refund.pk, actor=desk.cast.approver)
    with pytest.raises(Conflict, match="rejected cannot be approved"):
        desk.approve(refund, desk.cast.second_approver)


def test_small_refunds_go_by_themselves_until_the_days_total(tiered):
    refunds = [tiered.request("40.00") for _ in range(3)]
    tiered.work()
    assert [tiered.state(r) for r in refunds] == ["succeeded", "succeeded", "awaiting_approval"]

    tomorrow = tiered.request("40.00")
    tiered.work(days=1)
    assert tiered.state(tomorrow) == "succeeded"


def test_splitting_a_refund_does_not_dodge_its_tier(tiered):
    payment = tiered.payment()
    parts = [tiered.request(amount, payment=payment) for amount in ("30.00", "31.00", "100.00")]
    tiered.work()

    assert [tiered.state(part) for part in parts] == ["succeeded", *["awaiting_approval"] * 2]
    assert [part.approvals_needed for part in parts] == [0, 1, 2]


def test_a_look_alike_is_flagged_and_never_approved_automatically(tiered):
    payment = tiered.payment()
    first, second = (tiered.request("10.00", payment=payment) for _ in range(2))
    tiered.work()

    assert (tiered.state(first), tiered.state(second)) == ("succeeded", "awaiting_approval")
    assert first.reference in " ".join(second.concerns.values())
    tiered.approve(second)
    tiered.work()
    assert len(tiered.at_provider(first)) == 2


def test_an_outside_refund_that_the_approver_saw_does_not_hold(desk):
    payment = desk.payment()
    desk.provider.add_outside_refund(payment, 20_00)
    refund = desk.request(payment=payment)
    desk.work()
    desk.approve(refund)
    desk.work()
    assert desk.state(refund) == "succeeded"


def test_a_concern_that_was_not_on_the_screen_holds_until_released(desk):
    payment = desk.payment()
    desk.provider.add_outside_refund(payment, 20_00)
    refund = desk.request(payment=payment)
    desk.work()
    approve_refund(refund_id=refund.pk, actor=desk.cast.approver, seen=[])
    desk.work(days=1)
    assert (desk.state(refund), desk.provider.call_count("send")) == ("approved", 0)
    assert "outside the desk" in refund.hold

    release_refund(refund_id=refund.pk, actor=desk.cast.approver)
    desk.work()
    assert desk.state(refund) == "succeeded"
    assert "held" not in desk.open_cases()


def test_a_disputed_payment_holds_its_refund(desk):
    payment = desk.payment()
    desk.provider.dispute(payment)
    refund = desk.sent(payment=payment)

    assert (refund.state, desk.open_cases()) == ("approved", ["held"])
    assert desk.provider.call_count("send") == 0


def test_a_tier_that_rises_after_approval_needs_another_approver(tiered):
    refund = tiered.approved("100.00")
    tiered.provider.add_outside_refund(refund.payment_reference, 60_00)
    tiered.work()

    release_refund(refund_id=refund.pk, actor=tiered.cast.approver)
    tiered.work()
    assert (tiered.state(refund), tiered.provider.call_count("send")) == ("approved", 0)
    release_refund(refund_id=refund.pk, actor=tiered.cast.second_approver)
    tiered.work()
    assert tiered.state(refund) == "succeeded"


def test_a_tier_that_rises_after_automatic_approval_is_met_by_a_release(tiered):
    payment = tiered.payment()
    tiered.provider.add_outside_refund(payment, 5_00)
    refund = tiered.request("30.00", payment=payment)
    tiered.work()
    tiered.provider.add_outside_refund(payment, 60_00)
    for _ in range(2):
        release_refund(refund_id=refund.pk, actor=tiered.cast.approver)
        tiered.work()

    assert tiered.state(refund) == "succeeded"
