import pytest

from refunds.domain.errors import Conflict, InvalidInput, NotAllowed
from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.queries.timeline import timeline
from refunds.services.findings import confirm_finding, dismiss_finding, record_finding
from tests.support.books import movements
from tests.support.observing import observe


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


@pytest.mark.parametrize("provider_name", ["stripe", "paypal", "fragment"])
def test_made_needs_the_lookup_to_show_that_refund(desk, unknown):
    with pytest.raises(InvalidInput, match="the payment's id"):
        find(desk, unknown, "made", provider_refund_id=unknown.payment_reference)
    finding = find(desk, unknown, "made", provider_refund_id="re_by_phone")
    desk.provider.inject("failing_lookup")
    with pytest.raises(Conflict, match="lookup failed"):
        confirm(desk, finding)
    with pytest.raises(Conflict, match="shows no refund re_by_phone"):
        confirm(desk, finding)

    assert (desk.state(unknown), desk.at_provider(unknown)) == ("unknown", [])
    assert movements().count() == 0


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_with_no_lookup_made_succeeds_and_is_booked(desk, unknown):
    confirm(desk, find(desk, unknown, "made", provider_refund_id="BYPHONE"))
    desk.work(hours=1)

    assert (desk.state(unknown), unknown.provider_refund_id) == ("succeeded", "BYPHONE")
    assert movements().count() == 1


@pytest.mark.parametrize(
    ("details", "why"), [({"status": "failed"}, "failed"), ({"marker": "a" * 32 + "-1"}, "another")]
)
def test_made_cannot_claim_a_failed_refund_or_another_requests(desk, unknown, details, why):
    made = desk.provider.add_outside_refund(unknown.payment_reference, 100_00, **details)
    with pytest.raises(Conflict, match=why):
        confirm(desk, find(desk, unknown, "made", provider_refund_id=made.id))
    assert (desk.state(unknown), len(desk.at_provider(unknown))) == ("unknown", 1)


def test_made_cannot_claim_a_refund_from_before_the_request(desk):
    payment = desk.payment()
    made = desk.provider.add_outside_refund(payment, 100_00)
    desk.clock.advance(days=1)
    desk.configure_account(replay_window_seconds=0)
    refund = desk.request(payment=payment)
    desk.work()
    desk.approve(refund)
    desk.provider.inject("lost_request")
    desk.work()

    with pytest.raises(Conflict, match="before the desk sent"):
        confirm(desk, find(desk, refund, "made", provider_refund_id=made.id))
    assert (desk.state(refund), len(desk.at_provider(refund))) == ("unknown", 1)


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_a_finding_cannot_contradict_what_a_replay_has_shown_since(desk):
    refund = desk.sent(fault="lost_reply")
    finding = find(desk, refund)
    desk.work(hours=1)
    desk.clock.advance(days=4)

    with pytest.raises(Conflict, match="has taken the refund"):
        confirm(desk, finding)
    with pytest.raises(Conflict, match="knows this refund as"):
        confirm(desk, find(desk, refund, "made", provider_refund_id="OTHER", replaces=finding.pk))
    assert (desk.state(refund), len(desk.at_provider(refund))) == ("pending", 1)


def test_a_second_finding_replaces_the_first_only_by_naming_it(desk, unknown):
    first = find(desk, unknown)
    assert find(desk, unknown) == first
    with pytest.raises(Conflict, match="by operator that the refund was not made is waiting"):
        find(desk, unknown, "made", provider_refund_id="re_1")
    second = find(desk, unknown, "made", provider_refund_id="re_1", replaces=first.pk)
    with pytest.raises(Conflict, match="was made is waiting"):
        find(desk, unknown, evidence="From a stale page.", replaces=first.pk)

    assert list(unknown.findings.filter(dismissed_at=None)) == [second]
    assert "Finding dismissed by operator" in [entry.summary for entry in timeline(unknown)]
    assert desk.at_provider(unknown) == []


def test_made_can_claim_a_refund_that_lost_its_marker(desk, unknown):
    made = desk.provider.add_outside_refund(unknown.payment_reference, unknown.amount_minor)
    confirm(desk, find(desk, unknown, "made", provider_refund_id=made.id))

    assert (desk.state(unknown), desk.open_cases()) == ("succeeded", [])


def test_made_cannot_claim_a_refund_of_another_amount(desk, unknown):
    made = desk.provider.add_outside_refund(unknown.payment_reference, 1_00)
    with pytest.raises(Conflict, match=r"is for \$1.00"):
        confirm(desk, find(desk, unknown, "made", provider_refund_id=made.id))


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_the_provider_overrides_a_finding_that_it_was_made(desk, unknown):
    confirm(desk, find(desk, unknown, "made", provider_refund_id="MISTAKEN"))
    seen = ObservedRefund(
        id="REAL", payment_id="", marker=unknown.key, money=unknown.money, status=Status.FAILED
    )
    observe(account="adyen", source=Source.WEBHOOK, asked_at=desk.clock.now(), refunds=[seen])

    assert (desk.state(unknown), desk.open_cases()) == ("failed", ["late_failure"])


def test_a_dismissed_or_superseded_finding_cannot_be_confirmed(desk, unknown):
    superseded = find(desk, unknown)
    dismissed = find(desk, unknown, "made", provider_refund_id="re_1", replaces=superseded.pk)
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
