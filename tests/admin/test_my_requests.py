from django.db import connection
from django.test.utils import CaptureQueriesContext

from refunds.services import approving, requesting


def test_a_requester_lands_on_what_needs_them(desk, as_):
    desk.sent(reference="typo", payment="pi_mistyped")
    refused = desk.request(reference="refused", actor=desk.cast.shop, on_behalf_of="requester")
    approving.reject_refund(refund_id=refused.pk, actor=desk.cast.approver, note="<b>No</b> proof")
    desk.request(reference="somebody-elses", actor=desk.cast.shop)

    words = as_("requester").get("index").words

    assert "Needs correcting 1 typo" in words
    assert "approver rejected it: “<b>No</b> proof”" in words
    assert "somebody-elses" not in words

    requesting.replace_refund(refund_id=refused.pk, actor=desk.cast.requester)
    assert "rejected it" not in as_("requester").get("index").words


def test_more_requests_cost_no_more_queries(desk, as_):
    visitor, counts = as_("requester"), []
    for more in (1, 5):
        for _ in range(more):
            approving.reject_refund(refund_id=desk.request().pk, actor=desk.cast.approver)
        visitor.get("my_requests")
        with CaptureQueriesContext(connection) as queries:
            visitor.get("my_requests")
        counts.append(len(queries))

    assert counts[0] == counts[1]


def test_a_users_name_and_address_find_the_same_requests(desk, as_):
    shop, person = desk.cast.shop, desk.cast.requester
    desk.request(reference="before-joining", actor=shop, on_behalf_of="Kim@Shop.example")
    person.email = "kim@shop.example"
    person.save()
    desk.request(reference="by-address", actor=shop, on_behalf_of="KIM@shop.example")
    desk.request(reference="their-own")
    desk.request(reference="a-strangers", actor=shop, on_behalf_of="lee@shop.example")
    visitor, theirs = as_("requester"), {"before-joining", "by-address", "their-own"}

    def listed(requester):
        rows = visitor.get("refunds", requester=requester).context["cl"].result_list
        return {row.reference for row in rows}

    assert listed("Requester") == listed("Kim@shop.example") == theirs
    assert listed("lee@shop.example") == {"a-strangers"}
    assert {row.reference for row in visitor.get("my_requests").context["latest"]} == theirs
