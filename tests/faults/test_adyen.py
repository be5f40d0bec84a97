"""Adyen repairs most failed refunds itself, and tells of a low balance only by webhook."""

from itertools import permutations

import pytest

from refunds.domain.errors import Conflict
from refunds.models import Account, Case, JournalEntry, ProviderRefund
from refunds.queries import queue
from refunds.services import accounts, adjustments, cases, findings, requesting
from tests.support.inbound import deliver


@pytest.fixture
def provider_name():
    return "adyen"


def failed(desk, reason=""):
    refund = desk.sent()
    deliver(desk)
    desk.clock.advance(days=1)
    desk.provider.fail(refund.provider_refund_id, reason=reason)
    deliver(desk)
    desk.clock.advance(days=1)
    assert desk.state(refund) == "failed"
    return refund


def repair(desk, refund):
    desk.provider.repair(refund.provider_refund_id)
    deliver(desk)


def replace(desk, refund):
    return requesting.replace_refund(refund_id=refund.pk, actor=desk.cast.operator).refund


def find_not_made(desk, refund):
    finding = findings.record_finding(
        refund_id=refund.pk, actor=desk.cast.operator, outcome="not_made", evidence="Ticket 7"
    )
    assert steps(desk) == {"confirm_finding"}
    return findings.confirm_finding(finding_id=finding.pk, actor=desk.cast.second_operator)


def steps(desk):
    return set(queue.Steps(queue.Filters(), desk.clock.now()).counts)


def booked():
    movements = JournalEntry.objects.filter(kind__in=["refund", "reversal"])
    return list(movements.order_by("pk").values_list("kind", flat=True))


def test_time_alone_frees_no_replacement_and_the_repair_pays_once(desk):
    refund = failed(desk)
    desk.work(days=60)
    assert steps(desk) == {"await_repair"}
    with pytest.raises(Conflict, match="may still repair"):
        replace(desk, refund)
    with pytest.raises(Conflict, match="may still repair"):
        cases.close_case(
            case_id=Case.objects.get().pk,
            actor=desk.cast.operator,
            resolution="paid_another_way",
            note="By bank transfer",
        )
    with pytest.raises(Conflict, match="may still repair"):
        adjustments.record_adjustment(
            refund_id=refund.pk, actor=desk.cast.operator, kind="waived", amount="1.00", note="No"
        )
    repair(desk, refund)
    assert (desk.state(refund), desk.open_cases()) == ("succeeded", [])
    assert booked() == ["refund", "reversal", "refund"]
    assert [each.status for each in desk.at_provider(refund)] == ["succeeded"]


@pytest.mark.parametrize("events", [2, 3, 4])
def test_adyens_dates_decide_whatever_the_order_of_arrival(desk, events):
    for order in list(permutations(range(events)))[:: 1 if events < 4 else 3]:
        refund = desk.sent()
        for step in (desk.provider.fail, desk.provider.repair, desk.provider.fail)[: events - 1]:
            desk.clock.advance(hours=1)
            step(refund.provider_refund_id)
        hooks = desk.provider.take_webhooks()
        deliver(desk, [hooks[index] for index in order * 2])
        assert desk.state(refund) == desk.at_provider(refund)[0].status, order


@pytest.mark.parametrize("reason", ["reversed", "This capture cannot be re-captured."])
def test_a_failure_that_adyen_calls_final_is_replaced_at_once(desk, reason):
    refund = failed(desk, reason)
    assert steps(desk) == {"late_failure"}
    desk.approve(replace(desk, refund))
    desk.work()
    assert [each.status for each in desk.at_provider(refund)] == ["failed", "succeeded"]


def test_two_people_settle_it_and_a_repair_after_all_is_a_double(desk):
    refund = failed(desk)
    find_not_made(desk, refund)
    assert steps(desk) == {"late_failure"}
    desk.approve(replace(desk, refund))
    desk.work()
    deliver(desk)
    assert [each.status for each in desk.at_provider(refund)] == ["failed", "succeeded"]
    repair(desk, refund)
    assert "duplicate" in desk.open_cases()


def test_a_retraction_holds_the_replacement_again(desk):
    refund = failed(desk)
    finding = find_not_made(desk, refund)
    second = desk.approve(replace(desk, refund))
    retraction = findings.propose_retraction(
        finding_id=finding.pk, actor=desk.cast.operator, note="Wrong ticket"
    )
    findings.confirm_retraction(retraction_id=retraction.pk, actor=desk.cast.second_operator)
    desk.work()
    assert (desk.state(refund), desk.state(second)) == ("failed", "approved")
    assert "may still repair" in second.hold
    assert len(desk.at_provider(refund)) == 1


def test_two_people_can_find_that_it_was_repaired_and_take_that_back(desk):
    refund = failed(desk)
    finding = findings.record_finding(
        refund_id=refund.pk,
        actor=desk.cast.operator,
        outcome="made",
        provider_refund_id=refund.provider_refund_id,
        evidence="Ticket 7",
    )
    findings.confirm_finding(finding_id=finding.pk, actor=desk.cast.second_operator)
    assert (desk.state(refund), desk.open_cases()) == ("succeeded", [])
    retraction = findings.propose_retraction(
        finding_id=finding.pk, actor=desk.cast.operator, note="Wrong ticket"
    )
    findings.confirm_retraction(retraction_id=retraction.pk, actor=desk.cast.second_operator)
    assert (desk.state(refund), steps(desk)) == ("failed", {"await_repair"})
    assert booked() == ["refund", "reversal", "refund", "reversal"]


def test_the_same_money_under_a_new_reference_is_shown_to_its_approver(desk):
    refund = failed(desk)
    other = desk.request(payment=refund.payment_reference)
    assert any("may still repair" in sentence for sentence in other.concerns.values())


def test_a_low_balance_stops_the_account_and_keeps_the_rest_approved(desk):
    desk.provider.low_balance()
    first = desk.sent()
    rest = [desk.approved() for _ in range(3)]
    hooks = desk.provider.take_webhooks()
    deliver(desk, hooks)
    desk.work(hours=5)
    assert [desk.state(each) for each in (first, *rest)] == ["failed", *["approved"] * 3]
    assert "in-process funds" in Account.objects.get().pause_reason
    desk.provider.low_balance(False)
    accounts.resume_account(name=desk.account, actor=desk.cast.operator)
    deliver(desk, hooks)
    desk.work()
    assert [len(desk.at_provider(each)) for each in rest] == [1, 1, 1]


def test_too_little_left_of_one_payment_stops_nothing(desk):
    refund = desk.sent("300.00")
    deliver(desk)
    assert desk.state(refund) == "failed"
    assert not Account.objects.get().paused


def test_a_configuration_error_stops_the_account(desk):
    failed(desk, "The refund failed (account configuration error).")
    assert Account.objects.get().paused


def test_line_items_are_sent_and_the_trace_number_is_kept(desk):
    options = {"lineItems": [{"id": "1", "quantity": 1, "amountIncludingTax": 10000}], "store": "A"}
    refund = desk.sent(provider_options=options)
    deliver(desk)
    [made] = desk.at_provider(refund)
    assert made.details["options"] == options
    assert ProviderRefund.objects.get().trace_number == made.details["arn"]
