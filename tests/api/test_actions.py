import pytest

from refunds.models import Refund
from tests.api.support import refusal


def act(api, who, refund, action, **body):
    return api.post(who, f"refunds/{refund.pk}/{action}/", **body)


def test_approving_twice_counts_once_and_sends_once(api, desk):
    refund = desk.request()
    first = act(api, "approver", refund, "approve", note="Seen the parcel")
    again = act(api, "approver", refund, "approve")
    assert (first.status_code, again.status_code, again.json()["state"]) == (200, 200, "approved")
    (approval,) = again.json()["approvals"]
    assert (approval["approver"], approval["note"]) == ("approver", "Seen the parcel")
    desk.work()
    assert len(desk.at_provider(refund)) == 1


def test_an_action_takes_any_kind_of_empty_body(api, desk):
    route = f"refunds/{desk.request().pk}/cancel/"
    for body, kind in [
        ("", "text/plain"),
        ("{}", "application/json"),
        ("null", "application/json"),
    ]:
        assert api.send("requester", "POST", route, body, kind).json()["state"] == "cancelled"
    assert api.post("requester", route, note=None).status_code == 200
    assert refusal(api.post("requester", route, force=True)) == (400, "unknown_field", "force")


def test_the_one_it_was_requested_for_cannot_approve(api, desk):
    refund = desk.request(on_behalf_of="approver")
    assert refusal(act(api, "approver", refund, "approve"))[:2] == (403, "own_request")


def test_a_decision_that_comes_too_late_is_a_conflict(api, desk):
    rejected, sent = desk.request(), desk.sent()
    assert act(api, "approver", rejected, "reject", reason="No").json()["state"] == "rejected"
    assert act(api, "approver", rejected, "reject").status_code == 200
    assert refusal(act(api, "approver", rejected, "approve"))[:2] == (409, "wrong_state")
    assert refusal(act(api, "requester", sent, "cancel"))[:2] == (409, "wrong_state")


def test_a_concern_that_the_approver_did_not_see_holds_until_released(api, desk):
    refund = desk.request()
    desk.provider.add_outside_refund(refund.payment_reference, 10_00)
    desk.work()
    (concern,) = api.get(f"refunds/{refund.pk}/").json()["concerns"]
    act(api, "approver", refund, "approve", seen=[])
    desk.work()
    assert api.get(f"refunds/{refund.pk}/").json()["hold"]
    assert len(desk.at_provider(refund)) == 1

    assert act(api, "approver", refund, "release", seen=[concern["id"]]).json()["hold"] is None
    desk.work()
    assert len(desk.at_provider(refund)) == 2
    assert api.get(f"refunds/{refund.pk}/").json()["concerns"] == []


def test_a_replacement_can_correct_the_amount_and_is_made_once(api, desk, order):
    api.post("shop", "refunds/", **order | {"amount": "900.00"})
    refund = desk.approve(Refund.objects.get())
    desk.work()
    assert api.get(f"refunds/{refund.pk}/").json()["failure"]

    new = act(api, "operator", refund, "replace", amount="90.00", reason="A typing error")
    assert new.status_code == 201
    assert [new.json()[k] for k in ("generation", "amount", "reason", "state")] == [
        2,
        "90.00",
        "A typing error",
        "awaiting_approval",
    ]
    for again in (
        act(api, "operator", refund, "replace", amount="90.00"),
        api.post("shop", "refunds/", **order | {"amount": "900.00"}),
    ):
        assert (again.status_code, again.json()["id"]) == (200, new.json()["id"])
    assert act(api, "operator", refund, "replace", amount="80.00").status_code == 409


def test_a_bad_replacement_is_refused(api, desk):
    refund = desk.sent(fault="lost_reply")
    assert refusal(act(api, "requester", refund, "replace"))[:2] == (409, "not_replaceable")
    for body in ({"amount": 5}, {"amount": ""}, {"amount": "1.001"}, {"currency": "EUR"}):
        assert refusal(act(api, "requester", refund, "replace", **body))[::2] == (400, "amount")


def test_a_lookup_recovers_a_lost_reply_once_the_provider_is_back(api, desk):
    refund = desk.sent(fault="lost_reply")
    desk.provider.go_down("503")
    for action in ("lookup", "replay"):
        assert act(api, "operator", refund, action).json()["state"] == "unknown"
    desk.provider.come_up()
    found = act(api, "operator", refund, "lookup").json()
    (made,) = desk.at_provider(refund)
    assert (found["state"], found["provider_refund_id"]) == ("succeeded", made.id)


@pytest.mark.parametrize("provider_name", ["fragment"])
def test_a_replay_makes_a_lost_request_once_and_only_inside_the_window(api, desk):
    refund, late = desk.sent(fault="lost_request"), desk.sent(fault="lost_request")
    assert act(api, "operator", refund, "replay").status_code == 200
    desk.clock.advance(days=2)
    assert refusal(act(api, "operator", late, "replay"))[:2] == (409, "unsafe_replay")
    assert (len(desk.at_provider(refund)), len(desk.at_provider(late))) == (1, 0)


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_a_provider_with_no_lookup_says_so(api, desk):
    refund = desk.sent(fault="lost_reply")
    assert refusal(act(api, "operator", refund, "lookup"))[:2] == (409, "no_lookup")
