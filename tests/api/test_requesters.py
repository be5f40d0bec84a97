"""A requester reads refunds, and cancels or replaces only what they asked for."""

from django.test import Client

from refunds.models import User
from tests.api.support import refusal
from tests.batches.files import imported, rows_for

NOT_THEIRS = (403, "not_your_request", None)


def test_another_requesters_refund_is_not_cancelled_and_is_paid(api, desk):
    refund = desk.approved()
    assert refusal(api.post("shop", f"refunds/{refund.pk}/cancel/")) == NOT_THEIRS
    desk.work()
    assert len(desk.at_provider(refund)) == 1


def test_another_requesters_refund_is_not_replaced_even_by_one_who_approves(api, desk):
    User.objects.filter(username="approver").update(roles=["requester", "approver"])
    refund = desk.request()
    assert api.post("approver", f"refunds/{refund.pk}/cancel/").status_code == 200

    for who in ("shop", "approver"):
        assert refusal(api.post(who, f"refunds/{refund.pk}/replace/")) == NOT_THEIRS

    assert api.results("refunds/")[0]["state"] == "cancelled"
    assert api.post("requester", f"refunds/{refund.pk}/replace/").status_code == 201


def test_it_stays_theirs_when_asked_for_on_their_behalf_or_replaced_by_an_operator(api, desk):
    refund = desk.request(actor=desk.cast.shop, on_behalf_of="requester")
    assert api.post("requester", f"refunds/{refund.pk}/cancel/").status_code == 200
    second = api.post("operator", f"refunds/{refund.pk}/replace/").json()["id"]
    assert api.post("shop", f"refunds/{second}/cancel/").json()["state"] == "cancelled"


def test_another_requesters_batch_is_not_cancelled(api, desk):
    batch = imported(desk, rows_for(desk, 2)).batch
    assert refusal(api.post("shop", f"batches/{batch.pk}/cancel/")) == NOT_THEIRS
    assert api.get(f"batches/{batch.pk}/", "shop").json()["states"] == {"awaiting_approval": 2}
    assert api.post("requester", f"batches/{batch.pk}/cancel/").json()["states"] == {"cancelled": 2}


def test_timeline_shows_a_requester_no_journal_entry(api, desk):
    path = f"refunds/{desk.sent().pk}/timeline/"
    all_kinds, theirs = (
        {entry["kind"] for entry in api.results(path, who=who)} for who in ("auditor", "shop")
    )
    assert all_kinds - theirs == {"journal"}


def test_metrics_open_to_a_monitor_and_not_to_a_requester(api):
    api.cast.monitor = User.objects.create(username="monitor", roles=["monitor"], is_service=True)
    statuses = [api.get("/metrics", who).status_code for who in ("monitor", "auditor", "shop")]
    assert statuses == [200, 200, 403]


def test_pages_neither_offer_nor_do_what_is_not_theirs(desk):
    page = Client()
    page.force_login(User.objects.create(username="colleague", roles=["requester"]))
    waiting, cancelled = desk.request(), desk.request()
    batch = imported(desk, rows_for(desk, 1)).batch
    own = Client()
    own.force_login(desk.cast.requester)
    own.post(f"/refunds/{cancelled.pk}/cancel/")

    for refund, action in ((waiting, "cancel"), (cancelled, "replace")):
        assert own.get(f"/refunds/{refund.pk}/").context["can"][action]
        assert not page.get(f"/refunds/{refund.pk}/").context["can"][action]
    assert "/cancel/" in own.get(f"/batches/{batch.pk}/").text
    assert "/cancel/" not in page.get(f"/batches/{batch.pk}/").text
    assert page.get(f"/refunds/{cancelled.pk}/replace/").status_code == 403
    for path in (
        f"/refunds/{waiting.pk}/cancel/",
        f"/batches/{batch.pk}/cancel/",
    ):
        assert "Someone else requested this" in page.post(path, follow=True).text, path
    page.post("/refunds/actions/", {"action": "replace", "row": cancelled.pk, "confirmed": ""})
    assert cancelled.payment.refunds.count() == 1
    own.post("/refunds/actions/", {"action": "replace", "row": cancelled.pk, "confirmed": ""})
    assert cancelled.payment.refunds.count() == 2
    assert desk.state(waiting) == batch.refunds.get().state == "awaiting_approval"
    assert "Review queue" not in page.get("/", follow=True).text
