import re
import time
import uuid

from django.urls import path

from refunds.api.docs import document
from refunds.api.endpoints import Endpoints
from refunds.models import User
from refunds.users import tokens, users
from tests.api.support import refusal

ANY = "requester approver operator auditor admin"
BACK_OFFICE = "approver operator auditor admin"
ROLES = {
    "GET refunds/": ANY,
    "POST refunds/": "requester",
    "GET refunds/{id}/": ANY,
    "GET refunds/{id}/timeline/": ANY,
    "POST refunds/{id}/approve/": "approver",
    "POST refunds/{id}/reject/": "approver",
    "POST refunds/{id}/release/": "approver",
    "POST refunds/{id}/cancel/": "requester approver operator",
    "POST refunds/{id}/replace/": "requester operator",
    "POST refunds/{id}/lookup/": "operator",
    "POST refunds/{id}/replay/": "operator",
    "POST refunds/{id}/findings/": "operator",
    "POST refunds/{id}/adjustments/": "operator",
    "POST refunds/{id}/pay-the-rest/": "requester operator",
    "GET balances/": ANY,
    "GET adjustments/": BACK_OFFICE,
    "GET adjustments/{id}/": BACK_OFFICE,
    "POST adjustments/{id}/confirm/": "approver operator",
    "POST adjustments/{id}/dismiss/": "approver operator",
    "GET findings/": BACK_OFFICE,
    "GET findings/{id}/": BACK_OFFICE,
    "POST findings/{id}/confirm/": "approver operator",
    "POST findings/{id}/dismiss/": "approver operator",
    "POST findings/{id}/retract/": "operator",
    "POST retractions/{id}/confirm/": "approver operator",
    "POST retractions/{id}/dismiss/": "approver operator",
    "GET cases/": BACK_OFFICE,
    "GET cases/{id}/": BACK_OFFICE,
    "POST cases/{id}/assign/": "operator",
    "POST cases/{id}/notes/": "operator",
    "POST cases/{id}/close/": "approver operator",
    "POST cases/{id}/withdraw-closing/": "approver operator",
    "GET accounts/": ANY,
    "GET accounts/{name}/": ANY,
    "POST accounts/{name}/pause/": "operator",
    "POST accounts/{name}/resume/": "operator",
    "POST accounts/{name}/end-restore-wait/": "approver operator",
    "GET batches/": ANY,
    "GET batches/{id}/": ANY,
    "POST batches/{id}/approve/": "approver",
    "POST batches/{id}/reject/": "approver",
    "POST batches/{id}/cancel/": "requester approver operator",
    "GET outside-refunds/": ANY,
    "GET outside-refunds/{id}/": ANY,
    "POST outside-refunds/{id}/lookup/": "operator",
    "GET journal/": BACK_OFFICE,
    "GET events/": ANY,
    "GET deliveries/": BACK_OFFICE,
    "GET deliveries/{id}/": BACK_OFFICE,
    "POST deliveries/{id}/redeliver/": "operator admin",
    "GET subscribers/": BACK_OFFICE,
    "POST subscribers/{name}/redeliver/": "operator admin",
}
UNLISTED = {"GET schema/": ANY, "GET docs/": ANY}


def test_every_call_has_its_roles_written_down():
    paths = document()["paths"]
    calls = {f"{m.upper()} {p.removeprefix('/api/v1/')}" for p in paths for m in paths[p]}
    assert calls == set(ROLES)


def test_every_call_opens_to_its_roles_and_to_nobody_else(api):
    api.cast.roleless = User.objects.create(username="roleless")
    api.cast.monitor = User.objects.create(username="monitor", roles=["monitor"], is_service=True)
    for call, roles in (ROLES | UNLISTED).items():
        method, route = re.sub("{.*}", str(uuid.uuid4()), call).split()
        assert refusal(api.send(None, method, route)) == (401, "missing_token", None), call
        for who in [*ANY.split(), "roleless", "monitor"]:
            reply = api.send(who, method, route)
            if who in roles.split():
                assert reply.status_code in (200, 400, 404), (call, who)
            else:
                assert refusal(reply) == (403, "missing_role", None), (call, who)


class Forgotten(Endpoints):
    def list(self, request):
        raise AssertionError("It ran.")


urlpatterns = [path("api/v1/forgotten/", Forgotten.as_view({"get": "list"}))]


def test_a_handler_that_names_no_roles_is_closed(api, settings):
    settings.ROOT_URLCONF = __name__
    assert {api.get("forgotten/", who).status_code for who in ANY.split()} == {403}


def test_revoking_and_disabling_take_effect_at_once(api):
    assert api.get("refunds/", "shop").status_code == api.get("refunds/").status_code == 200
    tokens.revoke_tokens(name="shop", actor=users.COMMAND_LINE)
    User.objects.filter(username="auditor").update(is_active=False)
    for who in ("shop", "auditor"):
        reply = api.get("refunds/", who)
        assert refusal(reply) == (401, "invalid_token", None)
        assert reply["WWW-Authenticate"] == "Bearer"


def test_a_token_counts_only_as_a_bearer_header(api):
    token = api.token("auditor")
    for header in (f"Basic {token}", token, "Bearer", "Bearer ", f"Bearer {token}x", "Bearer é"):
        reply = api.client.get("/api/v1/refunds/", headers={"Authorization": header})
        assert reply.status_code == 401, header
    assert api.client.get("/api/v1/refunds/", {"access_token": token}).status_code == 401
    assert api.client.get("/api/v1/refunds/", HTTP_AUTHORIZATION=f"bearer {token}").json()


def test_a_session_opens_the_docs_and_nothing_else(api):
    api.client.force_login(api.cast.auditor)
    statuses = [api.get(route, None).status_code for route in ("docs/", "schema/", "refunds/")]
    assert statuses == [200, 200, 401]


def test_a_browser_is_sent_to_sign_in_for_the_docs(api):
    reply = api.client.get("/api/v1/docs/", headers={"Accept": "text/html"})
    assert reply.url == "/signin/?next=/api/v1/docs/"


def test_one_token_over_the_rate_limit_holds_up_no_other(api, desk, monkeypatch):
    desk.configure(api={"requests_per_second": 3})
    now = time.monotonic()
    monkeypatch.setattr("refunds.api.access.monotonic", lambda: now)
    replies = [api.get("accounts/", "shop") for _ in range(4)]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
    assert refusal(replies[-1]) == (429, "rate_limited", None)
    assert replies[-1]["Retry-After"] == "1"
    assert api.get("accounts/", "auditor").status_code == 200
    now += 1
    assert api.get("accounts/", "shop").status_code == 200
