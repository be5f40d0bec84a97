from datetime import timedelta

import pytest

from refunds.services.lookups import look_up
from tests.books.test_exports import table


@pytest.fixture
def auditor(client, desk):
    client.force_login(desk.cast.auditor)
    return client


def tell_story(desk):
    desk.sent("10.00", reference="a", reason_code="return", on_behalf_of="Ann@shop.example")
    desk.sent("500", reference="b", currency="JPY", payment=desk.payment("900", "JPY"))
    back = desk.sent("7.00", reference="c")
    desk.provider.fail(back.provider_refund_id)
    look_up(refund_id=back.pk, actor=desk.cast.operator)
    desk.clock.advance(days=31)
    slow = desk.request("2.50", reference="d", reason_code="fraud", on_behalf_of="operator")
    desk.clock.advance(hours=2)
    desk.approve(slow)
    desk.work()
    desk.request("99.00", reference="waiting")


def test_each_figure_opens_and_downloads_the_refunds_that_it_counts(desk, auditor):
    tell_story(desk)
    seen = {}
    for chart in auditor.get("/overview/").context["charts"]:
        for figure in chart.figures:
            query = figure.query
            listed = auditor.get(f"/refunds/?{query}").context["cl"].result_list
            names = "".join(sorted(each.reference for each in listed))
            saved = table(auditor.get(f"/overview/refunds.csv?{query}"))
            assert "".join(sorted(row["reference"] for row in saved)) == names
            assert figure.count in (None, len(listed))
            if figure.size or listed:
                value = figure.share if figure.out_of else str(figure.money)
                seen.setdefault(chart.title, set()).add((figure.label, value, names))
    assert seen == {
        "Refunded": {("USD", "$12.50", "ad"), ("JPY", "¥500", "b")},
        "By month requested": {
            ("Mar 2026", "$10.00", "a"),
            ("Mar 2026", "¥500", "b"),
            ("Apr 2026", "$2.50", "d"),
        },
        "By account": {(desk.account, "$12.50", "ad"), (desk.account, "¥500", "b")},
        "By reason": {
            ("Return", "$10.00", "a"),
            ("Fraud", "$2.50", "d"),
            ("No reason code", "¥500", "b"),
        },
        "By requester": {
            ("ann@shop.example", "$10.00", "a"),
            ("requester", "¥500", "b"),
            ("operator", "$2.50", "d"),
        },
        "Failed or came back": {("Paid, then came back", "25.0%", "c")},
        "Time from request to payment": {
            ("Under a minute", "66.7%", "ab"),
            ("1 to 24 hours", "33.3%", "d"),
        },
        "Owed, by age": {("30 to 90 days", "$7.00", "c")},
    }


def test_the_file_holds_the_chosen_days(desk, auditor):
    day = desk.sent("10.00").created_at.date()
    rows = table(auditor.get(f"/overview/figures.csv?first_day={day}&last_day={day}"))
    assert list(rows[1].values())[1:5] == ["Mar 2026, in part", "10.00", "USD", "1"]
    assert table(auditor.get(f"/overview/figures.csv?first_day={day + timedelta(days=1)}")) == []


@pytest.mark.parametrize("query", ["created_to=soon", "wait=long", "currency=XX", "requester=%00"])
def test_a_filter_that_makes_no_sense_is_refused(auditor, query):
    for path in ("/refunds/", "/overview/refunds.csv"):
        assert auditor.get(f"{path}?{query}").status_code == 400
