"""The number of queries grows with nothing: neither the page nor the tables."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from refunds.outbound import feed
from refunds.services import cases, findings
from tests.api.support import run_deliveries, subscribe


def queries_of(call):
    with CaptureQueriesContext(connection) as captured:
        reply = call()
    assert reply.status_code in (200, 201), reply.content
    assert reply.json().get("results", True)
    return len([each for each in captured if "SAVEPOINT" not in each["sql"]])


def test_lists_and_create_take_a_fixed_number_of_queries(api, desk, order, receiver):
    subscribe(desk, {"name": "shop", "url": receiver.url})
    payment, operator = desk.payment("5000.00"), desk.cast.operator
    api.token("auditor"), api.token("shop")
    expected = {
        "refunds/": 7,
        "refunds/?state=succeeded": 7,
        "refunds/?account=stripe": 8,
        "refunds/?reference=order-1-return": 7,
        f"refunds/?payment={payment}": 8,
        "refunds/?q=return": 10,
        "cases/?open=true": 3,
        "findings/": 3,
        "journal/": 2,
        "events/": 5,
        "deliveries/": 2,
    }
    for size in (1, 3):
        for number in range(size):
            desk.sent(f"{size}{number}.00", payment=payment, on_behalf_of="operator")
            unknown = desk.sent(fault="lost_reply")
            cases.add_note(case_id=unknown.cases.get().pk, actor=operator, text="Asked")
            findings.record_finding(
                refund_id=unknown.pk, actor=operator, outcome="not_made", evidence="None seen"
            )
        feed.place_events()
        run_deliveries(desk)
        assert {path: queries_of(lambda p=path: api.get(p)) for path in expected} == expected
        body = order | {"reference": f"new-{size}", "payment": desk.payment()}
        assert queries_of(lambda body=body: api.post("shop", "refunds/", **body)) == 8
