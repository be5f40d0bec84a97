"""What holds for each page of refunds: text stays text, and more rows take no more queries."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from refunds.services import accounts, cases, requesting
from tests.admin.scenes import case_of, failed, finding_on, held, look_up

HOSTILE = "\"'><img src=x onerror=alert(1)>{{7*7}}"
TABS = ("you", "second", "desk", "closed")
MOST_QUERIES = {**dict.fromkeys(TABS, 18), "list": 4, "search": 12, "refund": 18, "approvals": 12}


def test_hostile_text_stays_text(desk, as_):
    desk.cast.operator.roles = ["requester", "approver", "operator"]
    desk.cast.operator.save()
    person, page = desk.cast.operator, as_("operator")

    def texts(number):
        return {
            "reference": f"{HOSTILE}{number}",
            "payment": desk.payment(customer=HOSTILE),
            "metadata": {HOSTILE: HOSTILE},
            **dict.fromkeys(("reason", "order", "customer"), HOSTILE),
        }

    unknown, owed = desk.sent(fault="lost_request", **texts(1)), failed(desk, **texts(2))
    on_hold, awaiting = held(desk, **texts(3)), desk.request(**texts(4))
    desk.request(payment=awaiting.payment_reference)
    finding_on(desk, unknown, evidence=HOSTILE, attachments=[(HOSTILE, b"x")])
    cases.add_note(case_id=case_of(unknown).pk, actor=person, text=HOSTILE)
    cases.close_case(case_id=case_of(owed).pk, actor=person, resolution="not_owed", note=HOSTILE)
    accounts.pause_account(name="stripe", actor=person, reason=HOSTILE)

    replies = [
        *(page.get("index", tab=tab) for tab in TABS),
        *(page.get("refund", each.pk) for each in (unknown, owed, on_hold, awaiting)),
        *(page.get(name, unknown.pk) for name in ("evidence", "finding")),
        page.get("replace", owed.pk),
        page.get("case", case_of(owed).pk),
        page.get("approvals"),
        page.get("refunds", q=HOSTILE),
        page.post("request", **dict.fromkeys(("payment", "amount", "reference"), HOSTILE)),
        page.post("reject", awaiting.pk, note=HOSTILE),
    ]
    for reply in replies:
        assert "&quot;&#x27;&gt;&lt;img src=x onerror=alert(1)&gt;{{7*7}}" in reply.text
        assert "<img src=x" not in reply.text


def test_more_rows_take_no_more_queries(desk, as_):
    operator, approver = as_("operator"), as_("approver")
    refund = desk.sent("1.00", fault="cached_500")

    def add_rows():
        owed = failed(desk, "2.00")
        cases.assign_case(case_id=case_of(owed).pk, actor=person, owner=person)
        cases.add_note(case_id=case_of(refund, "unknown").pk, actor=person, text="Asked.")
        finding_on(desk, refund, attachments=[("a.txt", b"a")])
        look_up(desk, refund)
        requesting.replace_refund(refund_id=failed(desk).pk, actor=person)
        held(desk)
        desk.sent(fault="stay_pending")
        desk.request("3.00", payment=refund.payment_reference)

    def count(visitor, *address, **query):
        with CaptureQueriesContext(connection) as queries:
            assert visitor.get(*address, **query).status_code == 200
        return sum("django_session" not in query["sql"] for query in queries)

    def counts():
        return {
            **{tab: count(operator, "index", tab=tab) for tab in TABS},
            "list": count(operator, "refunds"),
            "search": count(operator, "refunds", q="order"),
            "refund": count(operator, "refund", refund.pk),
            "approvals": count(approver, "approvals"),
        }

    person = desk.cast.operator
    add_rows()
    counts()  # A session's first request does work of its own.
    few = counts()
    add_rows()
    add_rows()
    assert counts() == few
    assert {page: count for page, count in few.items() if count > MOST_QUERIES[page]} == {}


def test_a_fault_gets_a_page_that_says_what_to_do(as_, monkeypatch):
    client = as_("operator").client
    client.raise_request_exception = False
    monkeypatch.setattr("refunds.admin.queue.account_statuses", None)

    assert "No such page" in client.get("/nowhere/").text
    assert "before you try again" in client.get("/").text
