import pytest

from refunds.admin import queue as queue_page
from refunds.domain.cases import KINDS, CaseKind
from refunds.domain.next_steps import QUEUE_GROUPS
from refunds.domain.queue_groups import Step
from refunds.models import Account
from refunds.services import accounts
from tests.admin.scenes import beat, busy_morning, case_of, failed, finding_on, look_up


def steps(visitor, **query):
    groups = visitor.get("index", **query).context["groups"]
    return {group["step"]: [row["name"] for row in group["rows"]] for group in groups}


def test_every_kind_of_case_has_a_place_and_a_name():
    assert set(QUEUE_GROUPS) == {*CaseKind, *Step}
    assert set(KINDS) == set(CaseKind)


def test_everything_unresolved_is_on_one_tab_under_its_next_step(desk, as_):
    morning, operator = busy_morning(desk), as_("operator")
    unsent = desk.approved()

    assert list(steps(operator).items()) == [
        ("replay", [morning.to_replay.reference]),
        ("ask_provider", [morning.expired.reference]),
        ("late_failure", [morning.sent_back.reference]),
        ("outside_refund", [morning.doubled.reference]),
    ]
    assert steps(operator, tab="second") == {
        "confirm_finding": [morning.found.reference],
        "agree_to_close": [morning.written_off.reference],
        "held": [morning.held.reference],
    }
    assert steps(operator, tab="desk") == {
        "unknown": [morning.unknown.reference],
        "follow": [morning.pending.reference],
        "send": [unsent.reference],
    }
    assert morning.succeeded.reference in operator.get("index", tab="closed").words
    page = operator.get("index")
    assert "Needs you 4 Needs a second person 3 The desk is handling 3" in page.words
    assert "€85.00$569.50 8 open cases · oldest 3 days" in page.words
    assert list(page.context["risk"].by_age.values()) == [3, 0, 3, 2, 0]
    assert "Note: Asked support." in page.words
    assert "Safe to retry for 22 h more" in page.words

    assert list(steps(operator, account="fragment")) == ["replay"]
    assert list(steps(operator, kind="late_failure")) == ["late_failure"]
    assert list(steps(operator, owner=desk.cast.operator.pk)) == ["ask_provider"]
    assert "ask_provider" not in steps(operator, owner="nobody")
    assert len(steps(operator, owner="gone", tab="none", skip="x")) == 4


def test_a_refund_with_several_cases_is_at_risk_once(desk, as_):
    refund = desk.sent("100.00", fault="lost_request")
    desk.provider.dispute(refund.payment_reference)
    look_up(desk, refund)

    assert desk.open_cases() == ["dispute", "held", "unknown"]
    assert "At risk $100.00 3 open cases" in as_("operator").get("index").words


def test_a_window_shortened_in_the_config_hands_the_refund_to_a_person(desk, as_):
    refund = desk.sent(fault="lost_request")
    desk.clock.advance(minutes=2)
    desk.configure_account(replay_window_seconds=60)
    assert steps(as_("operator")) == {"ask_provider": [refund.reference]}


def test_a_finding_on_a_refund_with_no_case_waits_for_a_second_person(make_desk, as_):
    desk = make_desk("adyen")
    refund = desk.sent()
    finding_on(desk, refund)

    assert desk.open_cases() == []
    assert steps(as_("operator"), tab="second") == {"confirm_finding": [refund.reference]}
    assert steps(as_("operator"), tab="desk") == {}


def test_a_long_group_is_paged_and_loses_no_row(desk, as_, monkeypatch):
    monkeypatch.setattr(queue_page, "ROWS_ON_A_PAGE", 2)
    names, operator = [failed(desk).reference for _ in range(3)], as_("operator")

    assert "Show all 3" in operator.get("index").words
    assert "skip=2" in operator.get("index", step="failed").text
    assert steps(operator, step="failed") == {"failed": names[:2]}
    assert steps(operator, step="failed", skip=2) == {"failed": names[2:]}


def test_a_silent_worker_puts_a_banner_on_every_page(desk, as_):
    auditor = as_("auditor")
    beat(desk)
    assert "worker is not running" not in auditor.get("index").words
    desk.clock.advance(seconds=31)
    assert "worker is not running" in auditor.get("index").words
    assert "worker is not running" in auditor.get("refunds").words


def test_a_pause_stops_sending_until_the_account_is_resumed(desk, as_):
    operator, refund = as_("operator"), desk.approved()

    assert "Paused by operator: Outage" in operator.post("pause", "stripe", reason="Outage").words
    desk.work()
    assert desk.at_provider(refund) == []
    operator.post("resume", "stripe")
    desk.work(minutes=1)
    assert len(desk.at_provider(refund)) == 1


def test_two_people_end_the_wait_after_a_restore(desk, as_):
    backup = desk.clock.now()
    accounts.pause_after_restore(backup_taken_at=backup)
    operator = as_("operator")

    assert "The database was restored" in operator.post("resume", "stripe").words
    assert "First a sweep must cover" in operator.post("end_wait", "stripe").words
    accounts.note_coverage(name="stripe", since=backup, until=desk.clock.now())
    assert "End the wait early" not in operator.post("end_wait", "stripe").words
    assert Account.objects.get().paused
    assert "operator wants to end the wait" in as_("approver").get("index").words
    as_("approver").post("end_wait", "stripe")
    assert not Account.objects.get().paused


def test_an_owner_is_a_person_who_can_act(desk, as_):
    refund, operator = failed(desk), as_("operator")
    case = case_of(refund)

    operator.post("case_assign", case.pk, owner="approver")
    assert "must be an operator" in operator.post("case_assign", case.pk, owner="auditor").words
    assert case_of(refund).owner == desk.cast.approver
    operator.post("case_assign", case.pk, owner="")
    assert case_of(refund).owner is None


def test_advice_says_whose_step_it_is_to_those_who_are_not_offered_it(desk, as_):
    refund = failed(desk)
    for page in (("index",), ("refund", refund.pk), ("case", case_of(refund).pk)):
        assert "For an operator: Replace the refund" in as_("auditor").get(*page).words
        words = as_("operator").get(*page).words
        assert "Replace the refund, or close" in words
        assert "For an operator" not in words


@pytest.mark.parametrize("name", ["approver", "auditor", "admin"])
def test_the_first_tab_is_not_called_yours_unless_you_can_work_it(desk, as_, name):
    words = as_(name).get("index").words
    assert "Needs an operator 0" in words
    assert "needs you" not in words.lower()
