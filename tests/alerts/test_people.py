"""Requesters hear what came to nothing, and approvers what has waited too long."""

from reconciliation.tasks import send_alerts
from refunds.services import approving, requesting


def reject(desk, refund):
    approving.reject_refund(refund_id=refund.pk, actor=desk.cast.approver, note="No receipt")


def give_address(user):
    user.email = f"{user.username}@shop.example"
    user.save()


def mails(desk, mailbox, **after):
    desk.configure(alerts={"email": mailbox.config})
    before = len(mailbox.mails)
    desk.clock.advance(**after or {"minutes": 6})
    send_alerts()
    return {mail["To"]: mail.get_content() for mail in mailbox.mails[before:]}


def test_a_rejection_is_announced_once_with_who_and_why(desk, heard):
    reject(desk, desk.request(reference="order-7"))

    [message] = heard()
    assert "order-7" in message
    assert "for requester: approver rejected it: “No receipt”" in message
    assert heard() == []


def test_a_withdrawn_or_replaced_request_is_no_news(desk, heard):
    desk.cast.requester.roles = ["requester", "operator"]
    approving.cancel_refund(refund_id=desk.request().pk, actor=desk.cast.requester)
    reject(desk, old := desk.request())
    desk.approve(requesting.replace_refund(refund_id=old.pk, actor=desk.cast.requester).refund)

    assert not [text for text in heard() if "rejected or cancelled" in text]


def test_each_requester_is_mailed_only_their_own(desk, mailbox):
    give_address(desk.cast.requester)
    desk.sent(reference="typo", payment="pi_mistyped")
    for_agent = {"actor": desk.cast.shop, "on_behalf_of": "agent@shop.example"}
    reject(desk, desk.request(reference="agents", **for_agent))

    sent = mails(desk, mailbox)

    assert "1 request failed" in sent["requester@shop.example"]
    assert "agents" not in sent["requester@shop.example"]
    assert "No receipt" in sent["agent@shop.example"]
    assert "typo" not in sent["agent@shop.example"]
    assert "No receipt" not in sent.get("finance@shop.example", "")
    assert mails(desk, mailbox) == {}


def test_without_an_address_the_shared_one_hears(desk, mailbox):
    reject(desk, desk.request())

    assert "No receipt" in mails(desk, mailbox)["finance@shop.example"]


def test_a_mail_that_was_not_accepted_is_tried_again(desk, mailbox):
    give_address(desk.cast.requester)
    reject(desk, desk.request())
    mailbox.is_down = True
    assert mails(desk, mailbox) == {}
    mailbox.is_down = False

    assert list(mails(desk, mailbox)) == ["requester@shop.example"]


def test_only_approvers_who_can_still_approve_are_reminded(desk, mailbox):
    desk.configure(approval={"tiers": [{"currency": "USD", "approvers": 2}]})
    give_address(desk.cast.approver)
    give_address(desk.cast.second_approver)
    desk.approve(desk.request())
    desk.work()
    assert list(mails(desk, mailbox, hours=23)) == ["finance@shop.example"]

    sent = mails(desk, mailbox, hours=2)

    assert sorted(sent) == ["finance@shop.example", "second_approver@shop.example"]
    assert "has waited too long" in sent["second_approver@shop.example"]
    assert mails(desk, mailbox, hours=2) == {}
