import re

import jsonschema_rs
import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.core.signals import request_finished, request_started
from django.db import close_old_connections
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from refunds.api.docs import document
from refunds.domain.rights import Role
from refunds.models import User
from refunds.services import findings
from tests.api.support import waiting_delivery
from tests.batches.files import imported, rows_for

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
seeded = settings(
    max_examples=6,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


def test_the_schema_is_valid_openapi_and_raises_no_warning(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yml")


def test_every_example_fits_its_schema():
    def with_null(node):
        if isinstance(node, list):
            return [with_null(each) for each in node]
        if not isinstance(node, dict):
            return node
        plain = {key: with_null(value) for key, value in node.items()}
        return {"anyOf": [plain, {"type": "null"}]} if node.get("nullable") else plain

    components, checked = with_null(document()["components"]), 0
    for operation in (op for path in document()["paths"].values() for op in path.values()):
        for part in (operation.get("requestBody", {}), *operation["responses"].values()):
            media = part.get("content", {}).get("application/json", {})
            for example in media.get("examples", {}).values():
                schema = {**media["schema"], "components": components}
                jsonschema_rs.validate(schema, example["value"])
                checked += 1
    assert checked > 20


def test_the_docs_page_holds_the_schema_and_needs_no_other_site(api):
    page = api.get("docs/")
    assert "refunds_create" in page.text
    assert api.get("schema/").json()["paths"].keys() == document()["paths"].keys()
    assets = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert len(assets) == 4
    for asset in assets:
        assert asset.startswith("/static/")
        assert api.client.head(asset).status_code == 200


@pytest.fixture
def application():
    """As with Django's test client, a request must not close the test's connection."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield WSGIHandler()
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.fixture
def real_keys(desk):
    """Generated ids would only ever meet a 404."""
    delivery, unknown = waiting_delivery(desk), desk.sent(fault="lost_request")
    finding = findings.record_finding(
        refund_id=unknown.pk, actor=desk.cast.operator, outcome="not_made", evidence="None seen"
    )
    refunds = [unknown, desk.sent(), desk.sent("900.00"), desk.request(), desk.request()]
    return {
        "refunds": [refund.pk for refund in refunds],
        "findings": [finding.pk],
        "cases": [case.pk for refund in refunds for case in refund.cases.all()],
        "batches": [imported(desk, rows_for(desk, 2)).batch.pk],
        "accounts": ["stripe"],
        "deliveries": [delivery.pk],
        "subscribers": ["shop"],
    }


def test_generated_requests_get_no_5xx_and_no_reply_outside_the_schema(api, application, real_keys):
    api.cast.everyone = User.objects.create(username="everyone", roles=list(Role))
    headers = api.headers("everyone")
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", application, headers=headers)
    statuses = []

    def exercise(operation, mode):
        @seeded
        @given(operation.as_strategy(generation_mode=mode))
        def run(case):
            keys = real_keys.get(operation.path.split("/")[3])
            if keys and case.path_parameters:
                key = str(keys[len(statuses) % len(keys)])
                case.path_parameters = dict.fromkeys(case.path_parameters, key)
            statuses.append(case.call_and_validate(headers=headers, checks=CHECKS).status_code)

        run()

    for operation in (result.ok() for result in schema.get_all_operations()):
        exercise(operation, GenerationMode.POSITIVE)
        if operation.body or operation.query:
            exercise(operation, GenerationMode.NEGATIVE)

    assert {200, 201, 400, 409} <= set(statuses)
    assert statuses.count(200) > 60
