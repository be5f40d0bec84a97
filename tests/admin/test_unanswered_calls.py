"""A button whose call did nothing says so."""

import httpcore
import pytest
from django.contrib import messages

from refunds import clients
from refunds.models import Attempt


@pytest.fixture
def cut_off(monkeypatch):
    def refuse(*args, **kwargs):
        raise httpcore.ConnectError("[Errno 111] Connection refused")

    def cut_off():
        clients.adapter_for("stripe").close()
        monkeypatch.setattr(httpcore.SyncBackend, "connect_tcp", refuse)

    return cut_off


def test_a_failed_lookup_of_a_paid_refund_is_a_warning_in_words(desk, as_, cut_off):
    refund = desk.sent()
    cut_off()

    (message,) = as_("operator").post("lookup", refund.pk).context["messages"]

    assert message.level == messages.WARNING
    assert "The provider could not be reached (Connection refused)." in message.message


def test_a_replay_that_its_lookup_stops_says_so_there_and_in_the_timeline(desk, as_, cut_off):
    operator, refund = as_("operator"), desk.sent(fault="lost_request")
    cut_off()

    assert "sent nothing. A replay needs a lookup" in operator.post("replay", refund.pk).words
    assert "A replay by operator sent nothing" in operator.get("refund", refund.pk).words
    assert Attempt.objects.count() == 1


def test_a_replay_that_is_not_needed_says_that_nothing_was_sent(desk, as_):
    refund = desk.sent(fault="lost_reply")

    assert "sent nothing. The outcome is known" in as_("operator").post("replay", refund.pk).words
    assert Attempt.objects.count() == 1
