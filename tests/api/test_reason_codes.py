from datetime import timedelta

import pgtrigger
import pytest
from django.db import DatabaseError, transaction

from reconciliation.verify.audit_check import find_tampering
from refunds import audit
from refunds.models import Refund
from refunds.services import approving, requesting
from tests.api.support import refusal


def found(api, query):
    return [each["reference"] for each in api.get(f"refunds/?{query}").json()["results"]]


def test_a_code_is_stored_and_filters(api, desk, order):
    desk.request()
    made = api.post("shop", "refunds/", **order, reason_code=" Price adjustment").json()
    assert made["reason_code"] == "price_adjustment"
    assert found(api, "reason_code=price_adjustment") == [order["reference"]]


def test_the_config_adds_codes_and_a_replacement_keeps_a_retired_one(api, desk, order):
    reply = api.post("shop", "refunds/", **order, reason_code="late")
    assert refusal(reply) == (400, "unknown_reason_code", "reason_code")
    desk.configure(reason_codes=["late"])
    refund = desk.request(reason_code="late")
    desk.configure(reason_codes=[])
    approving.cancel_refund(refund_id=refund.pk, actor=desk.cast.requester)
    again = requesting.replace_refund(refund_id=refund.pk, actor=desk.cast.requester)
    assert again.refund.reason_code == "late"


def test_a_code_is_fixed_and_a_chain_from_before_codes_verifies(desk, monkeypatch):
    with monkeypatch.context() as patch:
        columns = [name for name in audit._BUSINESS_COLUMNS if name != "reason_code"]
        patch.setattr(audit, "_BUSINESS_COLUMNS", columns)
        desk.request()
    desk.request(reason_code="fraud")
    assert list(find_tampering()) == []
    with pytest.raises(DatabaseError), transaction.atomic():
        Refund.objects.update(reason_code="other")
    with pgtrigger.ignore("refunds.Refund:intent_is_fixed"):
        Refund.objects.update(reason_code="other")
    assert ["in reason_code" in problem for problem in find_tampering()] == [True, True]


def test_dates_are_whole_days_and_times_are_exact(api, desk):
    first = desk.request()
    desk.clock.advance(days=1)
    second, day = desk.request(), first.created_at.date()
    assert found(api, f"created_from={day}&created_to={day}") == [first.reference]
    assert found(api, f"created_from={day + timedelta(days=1)}") == [second.reference]
    between = f"{first.created_at + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
    assert found(api, f"created_from={between}") == [second.reference]
    for bad in ("yesterday", "9999-12-31", "2026-02-30"):
        assert refusal(api.get(f"refunds/?created_to={bad}"))[::2] == (400, "created_to")
