"""Admin actions on ticked rows, as a browser with no scripts posts them."""

import re

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from django_q.models import OrmQ, Task

from refunds.models import Case, Refund, User
from tests.admin.scenes import case_of, failed, run_tasks


def results(visitor, reply):
    page = visitor.get("action_results", reply.resolver_match.kwargs["run_id"])
    return [message for *_, message, _ in page.context["rows"]]


@pytest.mark.parametrize("provider_name", ["fragment"])
def test_replay_asks_first_and_a_refusal_stops_no_other_row(desk, as_):
    operator = as_("operator")
    done, lost = desk.sent(), desk.sent(fault="lost_request")

    asked = operator.post("refund_actions", action="replay", row=[done.pk, lost.pk])
    run_tasks()
    assert "Replay 2 · $200.00" in asked.words
    assert desk.at_provider(lost) == []

    reply = operator.act("replay", done, lost)
    assert "Replay: 0 of 2 done" in reply.words
    run_tasks()
    refused, replayed = results(operator, reply)
    assert not refused.startswith(("Refunded.", "No result yet."))
    assert replayed.startswith("Refunded.")
    assert [len(desk.at_provider(each)) for each in (done, lost)] == [1, 1]


@pytest.mark.parametrize("provider_name", ["fragment"])
@pytest.mark.parametrize("how", ["stopped", "disabled"])
def test_a_row_whose_turn_comes_too_late_is_not_replayed(desk, as_, how):
    operator, lost = as_("operator"), [desk.sent(fault="lost_request") for _ in range(2)]
    reply = operator.act("replay", *lost)
    run_tasks(limit=1)
    if how == "stopped":
        operator.post("action_results", reply.resolver_match.kwargs["run_id"])
    else:
        User.objects.filter(pk=desk.cast.operator.pk).update(is_active=False)
    run_tasks()

    assert [len(desk.at_provider(each)) for each in lost] == [1, 0]
    assert results(as_("second_operator"), reply)[1] != "No result yet."


def test_a_row_of_the_queue_serves_both_admins_and_one_without_a_case_is_skipped(desk, as_):
    operator, owed, caseless = as_("operator"), failed(desk), desk.sent()
    rows = [f"{owed.pk} {case_of(owed).pk}", f"{caseless.pk} "]

    words = operator.post("case_actions", action="assign", row=rows).words
    assert f"{owed.reference}: Assigned to operator." in words
    assert "Skipped 1 of the ticked rows" in words
    assert Case.objects.get().owner == desk.cast.operator
    words = operator.post("refund_actions", action="replace", row=rows[:1], confirmed="").words
    assert f"{owed.reference}: Replaced." in words


def test_an_action_needs_its_own_role_ticked_rows_and_a_sign_in(desk, as_):
    refund, approver = desk.request(), as_("approver")

    assert "This needs the role approver" in as_("operator").act("approve", refund).words
    assert "Tick at least one row" in approver.act("approve").words
    assert "only the rows that are ticked" in approver.act("approve", refund, select_across=1).words
    assert "not the id" in approver.post("refund_actions", action="approve", row="x").words
    assert "No action selected" in approver.act("delete_selected", refund).words
    data = {"action": "approve", "row": refund.pk, "confirmed": ""}
    assert Client().post(reverse("admin:refund_actions"), data).url.startswith("/signin/")
    assert Refund.objects.get().state == "awaiting_approval"


def test_the_list_filters_by_its_own_filters_alone(desk, as_):
    refund, auditor = desk.request(), as_("auditor")

    assert auditor.get("refunds", reason__startswith="?", o=1).context["cl"].result_list == [refund]
    assert auditor.get("refunds", state="lost").status_code == 400
    assert auditor.get("refunds", before="x").status_code == 400


def test_the_list_offers_each_person_the_actions_that_they_may_take(desk, as_):
    desk.request()
    offered = {"approver": ["approve"], "operator": ["look_up", "replay"], "auditor": []}
    for role, expected in offered.items():
        page = as_(role).get("refunds").text
        assert re.findall(r'name="action" value="(\w+)"', page) == expected
        assert ('name="row"' in page) == bool(expected)


def test_approve_names_a_row_that_was_approved_before(desk, as_):
    sent, waiting = desk.sent(), desk.request()

    words = as_("approver").act("approve", sent, waiting).words
    assert f"{sent.reference} was skipped." in words
    assert "You approved 1 refund:" in words


def test_results_outlast_a_thousand_later_ones(desk, as_):
    operator, refund = as_("operator"), desk.sent()
    first = operator.act("look_up", refund)
    run_tasks()
    times = {"started": timezone.now(), "stopped": timezone.now()}
    Task.objects.bulk_create(Task(id=str(n), success=True, **times) for n in range(1000))

    operator.act("look_up", refund)
    run_tasks()

    assert results(operator, first)[0].startswith("Refunded.")


def test_a_row_that_is_queued_again_does_not_call_the_provider_again(desk, as_):
    as_("operator").act("look_up", desk.sent())
    queued, before = OrmQ.objects.get(), desk.provider.call_count()
    run_tasks()
    calls = desk.provider.call_count()

    queued.save()
    run_tasks()

    assert before < calls == desk.provider.call_count()
    assert not OrmQ.objects.exists()
