import json
import uuid

from django.db import connection

from refunds.api.parsing import MAX_BODY_BYTES
from refunds.models import AuditEntry, Payment, Refund
from tests.api.support import refusal

BAD_FIELDS = [
    ("amount", 100, "invalid"),
    ("amount", 100.5, "invalid"),
    ("amount", "100.001", "invalid_amount"),
    ("amount", "-1.00", "invalid_amount"),
    ("amount", "0", "invalid_amount"),
    ("amount", "1e2", "invalid_amount"),
    ("amount", "1,000.00", "invalid_amount"),
    ("amount", None, "required"),
    ("currency", "DOLLARS", "unknown_currency"),
    ("account", "nowhere", "unknown_account"),
    ("reference", "  ", "required"),
    ("reference", "x" * 201, "too_long"),
    ("reference", "a\u200bb", "invalid_text"),
    ("reference", 1042, "invalid"),
    ("reason", "a\x00b", "invalid"),
    ("reason", "\ud800", "invalid"),
    ("on_behalf_of", "nobody", "unknown_user"),
    ("customer", ["Ada"], "invalid"),
    ("metadata", "text", "invalid"),
    ("metadata", {"a": "\x00"}, "invalid_text"),
    ("metadata", {"a": 10**30}, "invalid"),
    ("metadata", {"a": "x" * 9000, "b": "x" * 9000}, "too_long"),
    ("metadata", {"a": [[[[[[1]]]]]]}, "too_deep"),
    ("ammount", "1.00", "unknown_field"),
    ("state", "approved", "unknown_field"),
    ("\ud800", 1, "unknown_field"),
]
BAD_BODIES = [
    (b"{", "invalid_json"),
    (b"[]", "invalid_json"),
    (b'"text"', "invalid_json"),
    (b'{"reason": "\xff"}', "invalid_json"),
    (b'{"metadata": {"a": NaN}}', "invalid_json"),
    (b'{"metadata": {"a": 1e999}}', "invalid_json"),
    (b'{"metadata": {"a": ' + b"9" * 5000 + b"}}", "invalid_json"),
    (b"[" * 100_000, "too_deep"),
    (b'{"amount": "1.00", "amount": "100.00"}', "repeated_field"),
    (b"", "required"),
]


def test_a_bad_field_is_named_and_nothing_is_stored(api, order):
    api.token("shop")
    entries = AuditEntry.objects.count()
    for field, value, code in BAD_FIELDS:
        reply = api.post("shop", "refunds/", **order | {field: value})
        assert refusal(reply) == (400, code, field), (field, value)
    reply = api.post("shop", "refunds/", **order, provider_options={"speed": "high"})
    assert refusal(reply)[::2] == (400, "provider_options")
    assert (Refund.objects.count(), Payment.objects.count()) == (0, 0)
    assert AuditEntry.objects.count() == entries


def test_each_required_field_is_missed_by_name(api, order):
    for field in order:
        reply = api.post("shop", "refunds/", **{k: v for k, v in order.items() if k != field})
        assert refusal(reply) == (400, "required", field)


def test_a_body_that_is_no_json_object_is_refused(api):
    for body, code in BAD_BODIES:
        assert refusal(api.send("shop", "POST", "refunds/", body))[:2] == (400, code), body[:40]


def test_nesting_that_the_parser_survives_is_still_refused(api, order):
    for depth in (50, 500, 850, 900, 950):
        for field in ("metadata", "customer"):
            nested = '{"a":' * depth + "1" + "}" * depth
            body = f'{json.dumps(order)[:-1]}, "{field}": {nested}}}'
            assert api.send("shop", "POST", "refunds/", body).status_code == 400


def test_the_body_limit_is_exact(api, order):
    body = json.dumps(order).ljust(MAX_BODY_BYTES)
    too_large = api.send("shop", "POST", "refunds/", f"{body} ")
    assert refusal(too_large) == (413, "body_too_large", None)
    assert api.send("shop", "POST", "refunds/", body).status_code == 201


def test_only_json_is_taken_with_or_without_a_byte_order_mark(api, order):
    form = api.send("shop", "POST", "refunds/", "a=1", "application/x-www-form-urlencoded")
    assert refusal(form) == (415, "unsupported_media_type", None)
    body = json.dumps(order).encode("utf-8-sig")
    reply = api.send("shop", "POST", "refunds/", body, "Application/JSON; charset=utf-8")
    assert reply.status_code == 201


def test_wrong_paths_and_methods_have_the_same_shape(api):
    for route in (f"refunds/{uuid.uuid4()}/", "refunds/17/", "nothing/", "/api/v2/refunds/"):
        assert refusal(api.get(route)) == (404, "not_found", None)
    assert "slash" in api.post("shop", "refunds").json()["error"]["message"]
    for method in ("PUT", "PATCH", "DELETE", "OPTIONS"):
        reply = api.send("admin", method, f"refunds/{uuid.uuid4()}/")
        assert refusal(reply) == (405, "method_not_allowed", None)
        assert reply["Allow"] == "GET, HEAD"
    assert api.get(f"refunds/{uuid.uuid4()}/approve/", "approver").status_code == 405


def test_an_unknown_host_is_told_about_public_url(api):
    reply = api.client.get("/api/v1/refunds/", headers={"Host": "desk.example"})
    assert refusal(reply) == (400, "unknown_host", None)


def test_the_reply_is_json_whatever_is_asked_for(api):
    headers = {**api.headers("auditor"), "Accept": "text/html"}
    assert api.client.get("/api/v1/refunds/", headers=headers).json()["results"] == []


def test_a_database_that_is_away_is_a_503_until_it_is_back(transactional_db, api, order, postgres):
    allow = f"ALTER DATABASE {connection.settings_dict['NAME']} ALLOW_CONNECTIONS"
    api.token("shop")
    connection.close()
    postgres.execute(f"{allow} false")
    try:
        reply = api.post("shop", "refunds/", **order)
    finally:
        postgres.execute(f"{allow} true")
    assert refusal(reply) == (503, "database_unavailable", None)
    assert api.post("shop", "refunds/", **order).status_code == 201


def test_a_fault_has_the_same_shape_and_tells_nothing(api, monkeypatch):
    def fail(token):
        raise KeyError("an inner detail")

    monkeypatch.setattr("refunds.api.access.authenticate", fail)
    reply = api.get("refunds/")
    assert refusal(reply)[:2] == (500, "server_error")
    assert b"inner detail" not in reply.content
