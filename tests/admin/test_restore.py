from django.db import connection
from django.test.utils import CaptureQueriesContext

from refunds.admin import restores as page
from refunds.models import LostReference
from refunds.queries.restores import awaiting_release
from refunds.users import tokens
from tests.admin.scenes import failed
from tests.support.restores import end_the_wait, forget


def press_release_all(visitor, shown, **changes):
    together = shown.context["together"]
    form = {"last": together["last"], "count": together["count"], "checked": "on", **changes}
    return visitor.post("restore_release_all", **form)


def test_who_may_approve_is_shown_where_an_account_is_resumed(desk, as_):
    tokens.issue_token(user=desk.cast.second_approver)
    forget(desk)
    operator = as_("operator")

    assert "/accounts/stripe/resume/" not in operator.get("index").text
    assert "Review and resume" in operator.get("index").words
    assert [
        (p.username, p.live_tokens) for p, _ in operator.get("restore").context["approvers"]
    ] == [
        ("approver", 0),
        ("second_approver", 1),
    ]


def test_releasing_many_covers_only_what_the_page_counted(desk, as_, monkeypatch):
    monkeypatch.setattr(page, "MOST_AT_ONCE", 2)
    stopped, *others = [desk.approved(f"{n}.00") for n in (1, 2, 3, 4)]
    LostReference.objects.create(pk=stopped.folded_reference, summary="It was <b>cancelled</b>.")
    forget(desk)
    approver = as_("approver")
    shown = approver.get("restore")
    assert "It was &lt;b&gt;cancelled" in shown.text
    assert "Release the oldest 2 at once" in shown.words

    assert "First tick the box" in press_release_all(approver, shown, checked="").words
    assert "Released: 2." in press_release_all(approver, shown).words
    assert "The list has changed" in press_release_all(approver, shown).words
    shown = approver.get("restore")
    late = desk.approved()
    assert "Released: 1." in press_release_all(approver, shown).words
    assert "Cancelled: 1." in approver.post("restore_cancel", refund=stopped.pk).words
    end_the_wait(desk)
    desk.work()

    assert [len(desk.at_provider(each)) for each in (stopped, *others, late)] == [0, 1, 1, 1, 0]
    assert list(awaiting_release()) == [late]
    assert "Refunds wait for a release" in approver.get("index").words
    assert "To release many at once" in approver.get("approvals").words


def test_a_failed_refund_offers_its_release_and_then_its_replacement(desk, as_):
    refund = failed(desk)
    forget(desk)
    approver = as_("approver")

    assert "This sends nothing" in approver.get("refund", refund.pk).words
    assert "must release it first" in as_("operator").act("replace", refund).words
    approver.post("release", refund.pk)
    assert "Replaced." in as_("operator").act("replace", refund).words


def test_a_ticked_refund_that_is_passed_over_is_named(desk, as_):
    first, second = desk.approved(), desk.approved()
    forget(desk)
    approver = as_("approver")
    approver.post("restore_release", refund=first.pk)

    words = approver.post("restore_release", refund=[first.pk, second.pk]).words
    assert f"{first.reference}: Passed over. Released: 1." in words
    assert f"{second.reference}:" not in words


def test_more_rows_take_no_more_queries(desk, as_):
    approver = as_("approver")
    forget(desk)

    def count():
        desk.approved()
        with CaptureQueriesContext(connection) as queries:
            approver.get("restore")
        return len(queries)

    count()  # A session's first request does work of its own.
    assert count() == count()


def test_only_an_operator_is_told_to_close_a_case(desk, as_):
    failed(desk)
    forget(desk)
    assert "and propose closing its case" in as_("operator").get("restore").words
    assert "ask an operator to propose closing" in as_("approver").get("restore").words
