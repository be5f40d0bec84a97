"""Search, as a support agent types it."""

import pytest

from refunds.models import OutsideSearchEntry, ProviderRefund, Refund, RefundSearchEntry
from refunds.queries import search
from refunds.services import erasure
from refunds.users.users import COMMAND_LINE
from tests.admin.conftest import Visitor
from tests.books.test_outside_refunds import outside

NAME = "Chloé Jensen-Brooks 山田太郎 Łukasz Иванов O'Neil"
BY_NAME = [
    *(
        "Jens",
        "chloe",
        "CHLOE\u0301",
        "山田",
        "田",
        "lukasz",
        "ŁUKASZ",
        "ИВАН",
        "oneil",
        "o\u2019neil",
    ),
    *("brooks chl", "Brooks, Chloé", '"jensen"', "Chloe.B@Shop.example", "chloe.b@"),
]
BY_AMOUNT = ["1250.50", "$1,250.50", "1.250,50", "1250,5", "1250.50 USD", "jens 1250.5"]
NOT_FOUND = [
    "田山",
    "jens smith",
    '"jens"',
    "250.50",
    "1250.51",
    "%",
    "_",
    "\\",
    "b@shop.example.org",
]


def paid(desk):
    return desk.payment("2000.00", customer_name=NAME, customer_email="chloe.b@shop.example")


def links(payment, refund_id):
    return [
        f"https://dashboard.stripe.com/acct_1A2b3C4d5E/test/payments/{payment}?tab=events",
        f"dashboard.stripe.com/refunds/{refund_id}",
    ]


@pytest.mark.parametrize("read_in_order", [1, 100])
def test_every_form_of_query(desk, api, monkeypatch, read_in_order):
    monkeypatch.setattr("refunds.queries.search.READ_IN_ORDER", read_in_order)
    payment, metadata = paid(desk), {"ticket": {"ids": [88123, "ZD-Ünï"]}}
    refund = desk.sent("1250.50", payment=payment, order="20544", metadata=metadata)
    desk.sent(customer="Ann Smith"), desk.request()
    ProviderRefund.objects.filter(refund=refund).update(trace_number="74240015")
    ids = [str(refund.pk), f"https://desk.example/refunds/{refund.pk}/", "74240015", payment[-9:]]
    ids += [f"brooks {refund.provider_refund_id}", *links(payment, refund.provider_refund_id)]
    for text in [*BY_NAME, *BY_AMOUNT, *ids, "Brooks 20544", "88123", "zd-uni"]:
        assert api.ids("refunds/", q=text) == [str(refund.pk)], text
    for text in NOT_FOUND:
        assert api.ids("refunds/", q=text) == [], text


def test_every_form_of_query_finds_an_outside_refund(desk, api):
    payment = paid(desk)
    row = outside(desk, 1250_50, payment=payment)
    outside(desk)
    ProviderRefund.objects.filter(pk=row.pk).update(trace_number="74240015")
    for text in [*BY_NAME, *BY_AMOUNT, str(row.pk), "74240015", *links(payment, row.provider_id)]:
        assert api.ids("outside-refunds/", q=text) == [str(row.pk)], text


def test_pages_of_matches_leave_nothing_out(desk, api, monkeypatch):
    monkeypatch.setattr("refunds.queries.search.READ_IN_ORDER", 2)
    made = [desk.request(reference=f"web-{10**n}", customer="Kim" * (n % 3)) for n in range(8)]
    found, cursor = [], {}
    for _ in range(3):
        found += api.ids("refunds/", q="kim", limit=2, **cursor)
        cursor = {"cursor": found[-1]}
    assert found == [str(each.pk) for each in reversed(made) if each.customer]
    auditor = Visitor(desk.cast.auditor)
    assert auditor.get("refunds", q="web-10").context["exact"] == made[1]
    assert auditor.get("refunds", q="kim", before="x").status_code == 400


def test_a_word_that_nearly_all_have_must_match_but_is_not_looked_up(desk, api, monkeypatch):
    monkeypatch.setattr("refunds.queries.search.SAMPLE", 2)
    other, web, _ = (desk.request(reference=each) for each in ("app-7001", "web-7001", "web-7002"))
    for text in ("web-7001", '"web-7001"', "7001 web", "web-700 7001 usd"):
        assert api.ids("refunds/", q=text) == [str(web.pk)], text
    assert api.ids("refunds/", q="7001 usd") == [str(web.pk), str(other.pk)]
    assert api.ids("refunds/", q="7001-web-7001") == []

    def looked_up(text):
        _, values = search.everything(Refund.objects.all(), text).query.sql_with_params()
        return [value for value in values if str(value).startswith("%")]

    assert looked_up("web-7001 usd") == ["% 7001%"]
    assert looked_up("web usd") == ["%web%", "%usd%"]


def test_erasure_offers_all_that_search_finds_and_clears_it(desk, api):
    refund = desk.request(customer="Łukasz Jensen", metadata={"note": "Jensen"})
    row = outside(desk, payment=paid(desk))
    found = erasure.find_customer(text="lukasz jens", actor=COMMAND_LINE)
    offered = {each.pk for each in (*found.payments, *found.possible)}
    assert offered == {refund.payment_id, row.payment_id}
    erasure.erase_customer(payment_ids=offered, actor=COMMAND_LINE)
    for model in (RefundSearchEntry, OutsideSearchEntry):
        assert "jensen" not in model.objects.get().words and model.objects.get().beyond_ascii == ""
    assert api.ids("refunds/", q=refund.reference) == [str(refund.pk)]


def test_an_agents_whole_address_finds_what_was_requested_for_them(desk, api):
    address = "sam@helpdesk.example"
    made = [desk.request(on_behalf_of=address), desk.request(customer_email=address)]
    made.append(desk.request(on_behalf_of=address))
    desk.request(on_behalf_of="kim@helpdesk.example")
    newest = [str(each.pk) for each in reversed(made)]

    assert api.ids("refunds/", q="Sam@Helpdesk.example", limit=2) == newest[:2]
    assert api.ids("refunds/", q=address, cursor=newest[1]) == newest[2:]
    assert api.ids("refunds/", q="helpdesk") == [newest[1]]
