import pytest

from tests.api.support import refusal


@pytest.fixture
def refund(desk):
    return desk.sent(fault="lost_request")


def record(api, refund, **body):
    body = {"outcome": "not_made", "evidence": "Ticket 8841", **body}
    return api.post("operator", f"refunds/{refund.pk}/findings/", **body)


def test_not_made_needs_another_person_and_the_quiet_period(api, desk, refund):
    finding = record(api, refund, provider_refund_id=None)
    confirm = f"findings/{finding.json()['id']}/confirm/"
    assert (finding.status_code, finding.json()["recorded_by"]) == (201, "operator")
    assert refusal(api.post("operator", confirm))[:2] == (403, "own_finding")
    assert refusal(api.post("approver", confirm))[:2] == (409, "not_confirmable")

    desk.clock.advance(days=2)
    assert api.post("approver", confirm).json()["confirmed_by"] == "approver"
    assert api.post("approver", confirm).status_code == 200
    assert desk.state(refund) == "failed"


def test_a_dismissed_finding_is_no_longer_open(api, refund):
    finding = record(api, refund).json()
    assert api.results("findings/", refund=refund.pk, open="true") == [finding]
    dismissed = api.post("approver", f"findings/{finding['id']}/dismiss/").json()
    assert api.results("findings/", open="true") == []
    assert api.results("findings/", open="false") == api.results("findings/") == [dismissed]
    assert api.get(f"findings/{finding['id']}/").json()["dismissed_at"]


def test_a_bad_finding_names_its_field(api, desk, refund):
    assert refusal(record(api, refund, outcome="maybe"))[::2] == (400, "outcome")
    assert refusal(record(api, refund, evidence=" "))[::2] == (400, "evidence")
    assert refusal(record(api, refund, outcome="made"))[::2] == (400, "provider_refund_id")
    assert refusal(record(api, desk.request()))[:2] == (409, "wrong_state")


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_a_finding_is_replaced_by_name_and_retracted_by_two_people(api, desk, refund):
    first, made = record(api, refund).json(), {"outcome": "made", "provider_refund_id": "WRONG"}
    assert refusal(record(api, refund, **made))[:2] == (409, "changed")
    path = f"findings/{record(api, refund, replaces=first['id'], **made).json()['id']}/"
    api.post("approver", f"{path}confirm/")

    retraction = api.post("operator", f"{path}retract/", note="Another order's").json()
    assert (api.get(path).json()["retraction"], desk.state(refund)) == (retraction, "succeeded")
    confirmed = api.post("approver", f"retractions/{retraction['id']}/confirm/").json()

    assert (confirmed["confirmed_by"], desk.state(refund)) == ("approver", "unknown")
    assert desk.at_provider(refund) == []
