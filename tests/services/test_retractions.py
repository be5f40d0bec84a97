from unittest.mock import patch

import pytest

from refunds.domain.errors import Conflict, NotAllowed
from refunds.models import Case, Refund
from refunds.services import approving, cases, requesting
from refunds.services.findings import confirm_retraction, dismiss_retraction, propose_retraction
from refunds.store.payment_aggregate import payment_of
from tests.faults.matrix import finish, hear
from tests.services.test_findings import confirm, find
from tests.support.books import movements


@pytest.fixture
def provider_name():
    return "adyen"


def propose(desk, finding):
    return propose_retraction(finding_id=finding.pk, actor=desk.cast.operator, note="Wrong order.")


def agree(desk, retraction):
    return confirm_retraction(retraction_id=retraction.pk, actor=desk.cast.approver)


def journal():
    return list(movements().order_by("pk").values_list("kind", flat=True))


def found_made(desk, fault="lost_request"):
    refund = desk.sent(fault=fault)
    return refund, confirm(desk, find(desk, refund, "made", provider_refund_id="MISTAKEN"))


def found_not_made(desk, fault="lost_request"):
    refund = desk.sent(fault=fault)
    desk.clock.advance(days=3, hours=1)
    return refund, confirm(desk, find(desk, refund))


def replace(desk, refund):
    return requesting.replace_refund(refund_id=refund.pk, actor=desk.cast.operator).refund


def test_two_people_retract_made_and_the_customer_is_then_paid_once(desk):
    refund, finding = found_made(desk)
    retraction = propose(desk, finding)
    with pytest.raises(NotAllowed):
        confirm_retraction(retraction_id=retraction.pk, actor=desk.cast.operator)
    assert desk.state(refund) == "succeeded"

    for _ in range(2):
        agree(desk, retraction)
    desk.work(days=4)

    assert (desk.state(refund), refund.provider_refund_id) == ("unknown", "")
    assert (desk.open_cases(), journal()) == (["unknown"], ["refund", "reversal"])
    assert desk.at_provider(refund) == []
    confirm(desk, find(desk, refund))
    assert desk.open_cases() == ["failed"]
    second = desk.approve(replace(desk, refund))
    finish(desk, second)
    assert [made.marker for made in desk.at_provider(refund)] == [second.key]


def test_a_retracted_refund_counts_against_its_payment_and_can_be_found_made_again(desk):
    refund, finding = found_made(desk)
    agree(desk, propose(desk, finding))
    assert payment_of(refund).taken_up_beside(Refund()).in_doubt == refund.amount_minor

    confirm(desk, find(desk, refund, "made", provider_refund_id="MISTAKEN"))

    assert (desk.state(refund), journal()) == ("succeeded", ["refund", "reversal", "refund"])
    with pytest.raises(Conflict, match="has been retracted"):
        propose_retraction(finding_id=finding.pk, actor=desk.cast.second_operator, note="Again")


@pytest.mark.parametrize("provider_name", ["adyen", "stripe"])
@pytest.mark.parametrize("is_approved_first", [True, False])
def test_retracting_not_made_holds_an_unsent_replacement(desk, is_approved_first):
    refund, finding = found_not_made(desk)
    second = replace(desk, refund)
    if is_approved_first:
        desk.approve(second)

    agree(desk, propose(desk, finding))
    desk.approve(second)
    desk.work(hours=1)

    assert (desk.state(refund), desk.open_cases()) == ("unknown", ["held", "unknown"])
    with pytest.raises(Conflict, match="cannot be released"):
        approving.release_refund(refund_id=second.pk, actor=desk.cast.second_approver)
    assert desk.at_provider(refund) == []


def test_a_retraction_does_not_replay_what_was_paid_another_way(desk):
    refund, finding = found_not_made(desk)
    owed = Case.objects.get(kind="failed")
    for actor in (desk.cast.operator, desk.cast.second_operator):
        cases.close_case(case_id=owed.pk, actor=actor, resolution="paid_another_way")

    agree(desk, propose(desk, finding))
    desk.work(hours=1)

    assert (desk.state(refund), desk.at_provider(refund)) == ("unknown", [])


@pytest.mark.parametrize("outcome", ["made", "not_made"])
def test_a_refund_that_the_provider_had_taken_is_pending_again(desk, outcome):
    refund = desk.sent()
    desk.work(days=4)
    named = refund.provider_refund_id if outcome == "made" else ""
    finding = confirm(desk, find(desk, refund, outcome, provider_refund_id=named))

    agree(desk, propose(desk, finding))
    assert desk.state(refund) == "pending"
    hear(desk)

    assert (desk.state(refund), len(desk.at_provider(refund))) == ("succeeded", 1)


def test_the_providers_word_cannot_be_retracted(desk):
    refund, finding = found_made(desk, "lost_reply")
    retraction = propose(desk, finding)
    hear(desk)

    with pytest.raises(Conflict, match="its word stands"):
        agree(desk, retraction)
    assert (desk.state(refund), len(desk.at_provider(refund))) == ("succeeded", 1)


def test_a_dismissed_retraction_cannot_be_confirmed(desk):
    refund, finding = found_made(desk)
    retraction = propose(desk, finding)
    dismiss_retraction(retraction_id=retraction.pk, actor=desk.cast.approver)
    propose(desk, finding)

    with pytest.raises(Conflict, match="dismissed"):
        agree(desk, retraction)
    assert desk.state(refund) == "succeeded"


@pytest.mark.parametrize("provider_name", ["stripe"])
def test_a_wrongly_claimed_refund_is_an_outside_refund_again(desk):
    refund = desk.sent(fault="lost_request")
    made = desk.provider.add_outside_refund(refund.payment_reference, refund.amount_minor)
    finding = confirm(desk, find(desk, refund, "made", provider_refund_id=made.id))

    agree(desk, propose(desk, finding))
    desk.work(hours=1)

    assert (desk.state(refund), journal()) == ("unknown", ["refund", "reversal", "refund"])
    assert movements().filter(refund=None).get().provider_refund.provider_id == made.id
    assert "outside_refund" in desk.open_cases()
    assert len(desk.at_provider(refund)) == 1


@pytest.mark.parametrize("news", ["webhook", "finding"])
def test_a_retracted_id_is_free_for_the_refund_that_it_belongs_to(desk, news):
    lost, other = desk.sent(fault="lost_request"), desk.sent("30.00", fault="lost_reply")
    (made,) = desk.at_provider(other)
    agree(desk, propose(desk, confirm(desk, find(desk, lost, "made", provider_refund_id=made.id))))

    if news == "webhook":
        hear(desk)
    else:
        confirm(desk, find(desk, other, "made", provider_refund_id=made.id))

    assert (desk.state(lost), desk.state(other)) == ("unknown", "succeeded")
    assert desk.open_cases() == ["unknown"]
    assert (desk.at_provider(lost), len(desk.at_provider(other))) == ([], 1)


@pytest.mark.parametrize("provider_name", ["stripe"])
def test_a_finding_that_an_earlier_version_confirmed_against_the_lookup_is_retracted(desk):
    with patch("refunds.services.findings.why_not_made", return_value=None):
        refund, finding = found_made(desk)

    agree(desk, propose(desk, finding))
    desk.work(hours=1)

    assert (desk.state(refund), journal()) == ("unknown", ["refund", "reversal"])
    assert desk.at_provider(refund) == []
