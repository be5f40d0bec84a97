import pytest

from refunds.domain.errors import Conflict, InvalidInput, NotAllowed
from refunds.models import JournalEntry
from refunds.operations.findings import confirm_finding, dismiss_finding, record_finding


@pytest.fixture
def unknown(desk):
    desk.configure_account(replay_window_seconds=0)
    return desk.sent(fault="lost_request")


def find(desk, refund, outcome="not_made", **more):
    claim = {"outcome": outcome, "evidence": "Their support said so.", **more}
    return record_finding(refund_id=refund.pk, actor=desk.cast.operator, **claim)


def confirm(desk, finding):
    return confirm_finding(finding_id=finding.pk, actor=desk.cast.approver)


def test_not_made_needs_another_person_the_quiet_period_and_a_miss(desk, unknown):
    finding = find(desk, unknown)
    with pytest.raises(NotAllowed):
        confirm_finding(finding_id=finding.pk, actor=desk.cast.operator)
    with pytest.raises(Conflict, match="too early"):
        confirm(desk, finding)
    desk.clock.advance(days=1)
    desk.provider.inject("failing_lookup")
    with pytest.raises(Conflict, match="lookup failed"):
        confirm(desk, finding)

    confirm(desk, finding)

    assert (desk.state(unknown), desk.open_cases()) == ("failed", ["failed"])


def test_made_succeeds_and_is_booked(desk, unknown):
    confirm(desk, find(desk, unknown, "made", provider_refund_id="re_by_phone"))
    desk.work(hours=1)

    assert (desk.state(unknown), unknown.provider_refund_id) == ("succeeded", "re_by_phone")
    assert JournalEntry.objects.count() == 1


def test_made_can_claim_a_refund_that_lost_its_marker(desk, unknown):
    made = desk.provider.add_outside_refund(unknown.payment_reference, unknown.amount_minor)
    confirm(desk, find(desk, unknown, "made", provider_refund_id=made.id))

    assert (desk.state(unknown), desk.open_cases()) == ("succeeded", [])


def test_made_cannot_claim_a_refund_of_another_amount(desk, unknown):
    made = desk.provider.add_outside_refund(unknown.payment_reference, 1_00)
    with pytest.raises(Conflict, match=r"is for \$1.00"):
        confirm(desk, find(desk, unknown, "made", provider_refund_id=made.id))


def test_the_provider_overrides_a_finding_that_it_was_made(desk, unknown):
    confirm(desk, find(desk, unknown, "made", provider_refund_id="re_mistaken"))
    desk.provider.add_outside_refund(
        unknown.payment_reference, unknown.amount_minor, marker=unknown.key, status="failed"
    )
    desk.work(hours=1)

    assert (desk.state(unknown), desk.open_cases()) == ("failed", ["late_failure"])


def test_a_dismissed_or_superseded_finding_cannot_be_confirmed(desk, unknown):
    superseded = find(desk, unknown)
    dismissed = find(desk, unknown, "made", provider_refund_id="re_1")
    dismiss_finding(finding_id=dismissed.pk, actor=desk.cast.approver)
    desk.clock.advance(days=2)

    for finding in (superseded, dismissed):
        with pytest.raises(Conflict, match="dismissed"):
            confirm(desk, finding)


def test_a_finding_is_refused_where_it_has_no_place(desk, unknown):
    with pytest.raises(InvalidInput, match="provider refund id is required"):
        find(desk, unknown, "made")
    with pytest.raises(Conflict, match="takes no finding"):
        find(desk, desk.sent(fault="stay_pending"))


@pytest.mark.parametrize("provider_name", ["adyen"])
@pytest.mark.parametrize(("outcome", "state"), [("made", "succeeded"), ("not_made", "failed")])
def test_with_no_lookup_a_finding_settles_a_pending_refund(desk, outcome, state):
    refund = desk.sent()
    desk.work(days=4)
    assert desk.open_cases() == ["overdue"]
    named = refund.provider_refund_id if outcome == "made" else ""

    confirm(desk, find(desk, refund, outcome, provider_refund_id=named))

    assert desk.state(refund) == state
