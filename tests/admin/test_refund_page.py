from uuid import uuid4

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from refunds import clients
from refunds.admin import findings as findings_page
from refunds.admin.refund_admin import RefundAdmin
from refunds.models import Attachment, Case, Finding, ProviderRefund, Refund
from refunds.queries.timeline import condensed, timeline
from refunds.services import findings, lookups
from tests.admin.scenes import case_of, failed, finding_on, look_up


def recommended(visitor, refund):
    actions = visitor.get("refund", refund.pk).context["actions"]
    return [action.name for action in actions if action.is_recommended]


def test_the_recommendation_follows_the_evidence(desk, as_):
    refund, operator = desk.sent(fault="lost_request"), as_("operator")

    page = operator.get("refund", refund.pk)
    assert "The money may have moved. Do not refund it again." in page.words
    assert "Replace Not while the money may have moved" in page.words
    assert recommended(operator, refund) == ["lookup"]
    look_up(desk, refund)
    assert recommended(operator, refund) == ["replay"]
    desk.clock.advance(days=1)
    assert recommended(operator, refund) == ["finding"]
    assert "The replay window has closed" in operator.post("replay", refund.pk).words
    assert desk.at_provider(refund) == []
    finding_on(desk, refund)
    assert recommended(operator, refund) == []


def test_every_provider_has_a_page_for_a_lost_reply(each_desk, as_):
    refund = each_desk.sent(fault="lost_reply")
    has_lookup = each_desk.provider.supports("lookup")

    page = as_("operator").get("refund", refund.pk)
    assert ("The captured amount is not known" in page.words) != has_lookup
    assert recommended(as_("operator"), refund) == ["lookup" if has_lookup else "replay"]


def test_the_payment_shows_its_other_refunds_and_what_is_left(desk, as_):
    refund = desk.sent("100.00", fault="lost_request")
    outside = desk.provider.add_outside_refund(refund.payment_reference, 20_00)
    look_up(desk, refund)

    words = as_("auditor").get("refund", refund.pk).words
    assert "Captured $250.00 This refund Outcome unknown $100.00" in words
    assert f"Made outside the desk{outside.id} $20.00 Left$130.00" in words


def test_a_succeeded_refund_gives_the_trace_number_and_the_link(desk, as_, monkeypatch):
    refund, link = desk.sent(), "https://provider.example/refund"
    ProviderRefund.objects.update(trace_number="74240015")
    monkeypatch.setattr(clients.adapter_for("stripe"), "link_to", lambda **ids: link)

    page = as_("requester").get("refund", refund.pk)
    assert "Your bank can find it by the number 74240015." in page.words
    assert f'href="{link}"' in page.text


@pytest.mark.parametrize("provider_name", ["fragment"])
def test_a_replay_line_shows_the_marker_the_identity_and_the_count(desk, as_):
    refund = desk.sent(fault="stay_pending")
    as_("operator").post("replay", refund.pk)

    assert len(desk.at_provider(refund)) == 1
    assert (
        "It knew this request (isIkReplay: true). The same refund as before. "
        "Refunds at Fragment with this key: 1."
    ) in as_("auditor").get("evidence", refund.pk).words


@pytest.mark.parametrize("provider_name", ["fragment"])
def test_a_first_send_whose_key_was_known_is_adopted_and_says_so(desk, as_):
    ordinary, refund = desk.sent(), desk.approved()
    adapter = clients.adapter_for(desk.account)
    earlier = adapter.build_request(
        key=refund.key, payment_id=refund.payment_reference, money=refund.money, options={}
    )
    desk.provider.inject("lagging_lookup")
    adapter.send(earlier, seconds_left=lambda: 30)
    desk.work()

    (made,) = desk.at_provider(refund)
    refund.refresh_from_db()
    assert refund.provider_refund_id == made.id
    flag = "This was a first send, yet Fragment knew its key (isIkReplay: true)."
    assert flag in as_("auditor").get("evidence", refund.pk).words
    assert flag not in as_("auditor").get("evidence", ordinary.pk).words


def test_one_timeline_covers_every_generation(desk, as_):
    first = failed(desk)
    as_("operator").post("case_note", case_of(first).pk, note="Card expired.")
    as_("operator").post("replace", first.pk, amount="90,00", reason="Less postage")
    second = Refund.objects.get(generation=2)
    as_("approver").post("approve", second.pk, note="Agreed.")
    desk.work()

    story = timeline(first)
    assert story == timeline(second)
    assert [(e.generation, e.state) for e in story if e.state] == [
        *((1, state) for state in ("awaiting_approval", "approved", "sending", "failed")),
        *((2, state) for state in ("awaiting_approval", "approved", "sending", "succeeded")),
    ]
    assert {"Card expired.", "Less postage", "Agreed."} <= {entry.note for entry in story}
    assert story[-1].summary == "Booked $90.00 on 2026-03-10"
    assert [(each.status, each.amount_minor) for each in desk.at_provider(first)] == [
        ("failed", 100_00),
        ("succeeded", 90_00),
    ]
    old_page = as_("operator").get("refund", first.pk).words
    assert "This try moved no money. There is another." in old_page
    assert "Tell the customer" not in old_page


def test_lookups_that_repeat_are_one_line(desk):
    refund = desk.sent(fault="lost_request")
    desk.clock.advance(days=2)
    for _ in range(3):
        desk.work(days=1)
    assert condensed(timeline(refund))[-1].repeats == 3


def test_paid_another_way_takes_two_people_and_blocks_a_replacement(desk, as_):
    refund, operator = failed(desk), as_("operator")
    case = case_of(refund)

    for _ in range(2):
        reply = operator.post("case_close", case.pk, resolution="paid_another_way", note="Cheque")
        assert "A second person must agree" in reply.words
    assert "Agree and close" not in operator.get("refund", refund.pk).words
    as_("approver").post("case_close", case.pk, resolution="paid_another_way")

    assert "closed as paid another way" in operator.act("replace", refund).words
    assert "still owed" not in operator.get("refund", refund.pk).words
    assert Refund.objects.count() == 1


def test_a_case_with_no_refund_has_a_page_and_is_found_by_search(desk, as_):
    desk.configure_account(mode="sole")
    payment, operator = desk.payment(), as_("operator")
    outside = desk.provider.add_outside_refund(payment, 20_00)
    lookups.look_up_payment(account="stripe", payment_id=payment, options={})
    case = Case.objects.get()

    assert f"/cases/{case.pk}/" in operator.get("index").text
    assert f"/cases/{case.pk}/" in operator.get("refunds", q=outside.id).text
    operator.post("case_close", case.pk, note="A goodwill refund.")
    assert "as reviewed by operator. A goodwill refund." in operator.get("case", case.pk).words


def test_an_attachment_is_saved_and_never_shown(desk, as_):
    refund, content = desk.sent(fault="lost_request"), b"<script>alert(1)</script>"
    files = [SimpleUploadedFile(name, content, "text/html") for name in ("a.html", "b.svg")]
    as_("operator").post("finding", refund.pk, outcome="not_made", evidence="x", attachments=files)

    assert Attachment.objects.count() == 2
    reply = as_("auditor").get("attachment", Attachment.objects.get(name="a.html").pk)
    assert reply.getvalue() == content
    assert reply["Content-Type"] == "application/octet-stream"
    assert reply["Content-Disposition"] == 'attachment; filename="a.html"'
    assert reply["X-Content-Type-Options"] == "nosniff"


def test_an_attachment_that_is_too_large_is_refused_and_never_cut(desk, as_, monkeypatch):
    for module in (findings, findings_page):
        monkeypatch.setattr(module, "MAX_ATTACHMENT_BYTES", 4)
    refund, file = desk.sent(fault="lost_request"), SimpleUploadedFile("a.txt", b"123456")

    claim = {"outcome": "not_made", "evidence": "Ticket 7"}
    words = as_("operator").post("finding", refund.pk, **claim, attachments=[file]).words
    assert "Attach at most" in words
    assert "Ticket 7" in words
    assert not Finding.objects.exists()


def test_search_finds_by_each_name_and_the_list_is_paged(desk, as_, monkeypatch):
    monkeypatch.setattr(RefundAdmin, "list_per_page", 2)
    refund, auditor = desk.sent(order="A-77", customer="Zoë Okafor"), as_("auditor")
    newer = [desk.request(), desk.request()]

    ids = (refund.reference.upper(), refund.payment_reference, refund.provider_refund_id)
    for text in (*ids, "a-77", "okafor"):
        assert auditor.get("refunds", q=text).context["refund"] == refund
    first = auditor.get("refunds").context["cl"]
    assert first.result_list == newer[::-1]
    assert auditor.get("refunds", before=first.next_before).context["cl"].result_list == [refund]
    assert auditor.get("refunds", state="succeeded").context["cl"].result_list == [refund]
    assert auditor.get("refunds", q="a\x00").status_code == 400
    assert auditor.get("refund", uuid4()).status_code == 404


def test_a_step_that_is_someone_elses_is_not_advised(desk, as_):
    refund = desk.sent(fault="lost_request")
    assert "Next step. Asks Stripe" in as_("operator").get("refund", refund.pk).words
    assert "Next step, but not yours. Needs" in as_("auditor").get("refund", refund.pk).words
