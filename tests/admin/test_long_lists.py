"""The queue and Approvals stay short and cheap however much waits, and hide nothing."""

import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from refunds.domain.next_steps import QUEUE_GROUPS
from refunds.domain.risk import at_risk
from refunds.models import Case
from refunds.queries.shares import share_out
from refunds.services import adjustments, opening
from tests.admin.scenes import busy_morning, case_of, failed, look_up
from tests.admin.test_approvals import shown
from tests.admin.test_owed import paid_twice
from tests.admin.test_queue import steps


@pytest.mark.parametrize(
    ("sizes", "shares"),
    [
        ((3, 4), (3, 4)),
        ((900, 2, 0, 900), (4, 2, 0, 4)),
        ((900, 900, 900), (3, 3, 4)),
        ((5,) * 12, (1,) * 12),  # No list is left out.
    ],
)
def test_lists_share_a_page(sizes, shares):
    assert share_out(10, dict(enumerate(sizes))) == dict(enumerate(shares))


def test_the_queue_reads_no_more_for_more_cases(desk, as_, monkeypatch):
    read, operator = [], as_("operator")
    monkeypatch.setattr("refunds.admin.queue.ROWS_ON_A_PAGE", 2)
    monkeypatch.setattr(
        "refunds.queries.queue_risk.at_risk", lambda rows: read.extend(rows) or at_risk(read)
    )

    def cost():
        with CaptureQueriesContext(connection) as queries:
            return steps(operator), len(queries)

    failed(desk), desk.sent("900.00"), steps(operator)
    few = cost()
    for _ in range(3):
        failed(desk), desk.sent("900.00")

    assert cost() == few
    assert read == []
    words = operator.get("index").words
    assert "At risk $400.00 8 open cases" in words  # A request that cannot fit makes no debt.
    assert words.count("Show all 4") == 2


def test_a_filter_counts_money_that_another_case_shares(desk, as_):
    refund = desk.sent("100.00", fault="lost_request")
    desk.provider.dispute(refund.payment_reference)
    look_up(desk, refund)
    failed(desk, "7.00")

    assert "At risk $107.00 4 open" in as_("operator").get("index").words
    for kind in ("unknown", "held", "dispute"):
        assert "as filtered $100.00 1 open" in as_("operator").get("index", kind=kind).words


def test_a_group_of_cases_and_refunds_is_paged_and_loses_no_row(desk, as_, monkeypatch):
    monkeypatch.setattr("refunds.admin.queue.ROWS_ON_A_PAGE", 2)
    waiting = {failed(desk): "waived" for _ in range(3)} | {paid_twice(desk): "written_off"}
    for refund, kind in waiting.items():
        adjustments.record_adjustment(
            refund_id=refund.pk, actor=desk.cast.operator, kind=kind, amount="1", note="Agreed"
        )
    pages = [steps(as_("operator"), step="confirm_adjustment", skip=skip) for skip in (0, 2, 4)]
    assert [page.get("confirm_adjustment") for page in pages] == [
        [refund.reference for refund in waiting][:2],
        [refund.reference for refund in waiting][2:],
        None,
    ]


def test_a_page_past_the_end_leads_back_to_what_still_waits(desk, as_):
    failed(desk)
    for query in ({"step": "failed"}, {"tab": "closed"}):
        words = as_("operator").get("index", skip=50, **query).words
        assert "There are no more of these" in words
        assert "Back to the first page" in words


def test_a_refund_and_its_case_advise_what_the_queue_does(desk, as_):
    too_much, operator = desk.sent("900.00"), as_("operator")
    advice = QUEUE_GROUPS["correct"].advice

    assert advice in operator.get("index").words
    assert advice in operator.get("case", case_of(too_much).pk).words
    page = operator.get("refund", too_much.pk).words
    assert advice in page
    assert "Correct this request" in page
    assert "Replace" not in page


def test_cases_from_before_an_upgrade_get_their_copies(desk):
    busy_morning(desk)
    blank = {"recorded_step": "", "debt": "", "is_live": False}
    blank |= {"outstanding_minor": None, "own_risk_minor": None}
    cases = Case.objects.filter(closed_at=None).order_by("pk")
    before = list(cases.values(*blank))
    cases.update(**blank)

    opening.copy_onto_cases()
    assert list(cases.values(*blank)) == before


def test_every_refund_that_awaits_approval_can_be_reached(desk, as_, monkeypatch):
    monkeypatch.setattr("refunds.admin.approvals.CARDS_ON_A_PAGE", 2)
    plain, too_much = [desk.request() for _ in range(3)], desk.request("300.00")
    desk.work()
    approver = as_("approver")

    def follow(page, label):
        query = html.unescape(re.search(f'href="\\?([^"]*)">{label}', page.text)[1])
        return approver.get("approvals", **dict(pair.split("=") for pair in query.split("&")))

    assert (shown(approver, "exceptions"), shown(approver, "ordinary")) == ([too_much], plain[:1])
    page = approver.get("approvals")
    assert "Look closely 1 " in page.words
    assert "No warnings 1+" in page.words
    first = follow(page, "Show only these")
    second = follow(first, "Next page")
    assert [
        card["refund"] for each in (first, second) for card in each.context["ordinary"]
    ] == plain
    assert "Next page" not in second.words
    past_the_end = approver.get("approvals", group="ordinary", after=plain[-1].pk).words
    assert "There are no more of these" in past_the_end
    for query in ({"group": "all"}, {"group": "held", "after": "x"}):
        assert "no such page" in approver.get("approvals", **query).words
