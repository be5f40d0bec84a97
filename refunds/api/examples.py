"""The schema's larger examples. A test holds them to the schema."""

REQUEST = {
    "reference": "order-1042-return-1",
    "account": "stripe-us",
    "payment": "pi_123",
    "amount": "100.00",
    "currency": "USD",
    "reason": "Item returned",
}
_APPROVAL = {
    "approver": "maria",
    "decision": "approved",
    "note": None,
    "created_at": "2026-03-10T09:04:10Z",
}
_SUCCEEDED: dict[str, object] = {
    "id": "019cd6f9-5a80-7515-bde9-80c7eb590147",
    **REQUEST,
    "generation": 1,
    "key": "1e9c9c8784a48ed2b36ebc086be8e3d1-1",
    "reason_code": None,
    "on_behalf_of": None,
    "customer": None,
    "customer_email": None,
    "order": None,
    "metadata": {},
    "provider_options": {},
    "batch": None,
    "state": "succeeded",
    "hold": None,
    "failure": None,
    "provider_refund_id": "re_123",
    "replay_until": "2026-03-11T08:04:11Z",
    "requested_by": "shop",
    "approvals": [_APPROVAL],
    "created_at": "2026-03-10T09:00:00Z",
    "updated_at": "2026-03-10T09:04:12Z",
}
REFUND = {
    **_SUCCEEDED,
    "approvals_needed": 1,
    "approval_rules": [],
    "waiting_for": None,
    "concerns": [],
    "customer_message": "We have refunded $100.00 to the way you paid. "
    "It can take some days to show.",
    "trace_number": None,
    "settlement": None,
}
EVENT = {
    "id": "1773133452500001",
    "type": "refund.succeeded",
    "timestamp": "2026-03-10T09:04:12Z",
    "data": _SUCCEEDED,
}
