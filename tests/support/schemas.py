"""Checks requests and replies against the providers' published schemas.

The schemas are not part of this project. They are read from `../shared/providers/specs`, or from
DESK_TESTS_SPECS, and a test that needs them skips without them.
"""

import json
import os
import re
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl

import graphql
import pytest
from jsonschema import Draft202012Validator

SPECS = Path(
    os.environ.get("DESK_TESTS_SPECS")
    or Path(__file__).resolve().parents[3] / "shared" / "providers" / "specs"
)


def _read(name):
    if not (SPECS / name).is_file():
        pytest.skip(f"The published schema {name} is not here.")
    return (SPECS / name).read_text()


def _allow_null(node):
    """OpenAPI 3.0's `nullable`, as JSON Schema says it."""
    if node.get("nullable") is True:
        return {"anyOf": [{"type": "null"}, {**node, "nullable": False}]}
    return node


@cache
def openapi(spec):
    """One of: stripe, adyen-checkout, adyen-webhooks, paypal-payments, paypal-orders."""
    return json.loads(_read(f"{spec}.openapi.json"), object_hook=_allow_null)


def _resolve(spec, node):
    while "$ref" in node:
        path, node = node["$ref"], openapi(spec)
        for part in path.split("/")[1:]:
            node = node[part]
    return node


def _check(spec, schema, value):
    Draft202012Validator({**schema, "components": openapi(spec)["components"]}).validate(value)


def _operation(spec, method, path):
    for template, item in openapi(spec)["paths"].items():
        pattern = re.sub(r"\{[^}]+\}", "[^/]+", template)
        if re.fullmatch(rf"(/v\d+)?{pattern}", path) and method.lower() in item:
            return item[method.lower()]
    raise AssertionError(f"{spec} publishes no {method} {path}.")


def check_component(spec, name, value):
    _check(spec, {"$ref": f"#/components/schemas/{name}"}, value)


def check_reply(spec, method, path, status, body):
    """`body` is the decoded JSON."""
    replies = _operation(spec, method, path)["responses"]
    reply = _resolve(spec, replies.get(str(status)) or replies["default"])
    _check(spec, reply["content"]["application/json"]["schema"], body)


def check_request(spec, method, path, *, query="", body=b""):
    """`query` and `body` are as they go over the wire: JSON, or Stripe's form encoding."""
    operation = _operation(spec, method, path)
    parameters = [_resolve(spec, each) for each in operation.get("parameters", ())]
    known = {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}
    _check(spec, {"properties": known, "additionalProperties": False}, decode_form(query))
    if body:
        content = _resolve(spec, operation["requestBody"])["content"]
        if "application/json" in content:
            _check(spec, content["application/json"]["schema"], json.loads(body))
        else:
            _check(spec, content["application/x-www-form-urlencoded"]["schema"], decode_form(body))


def check_adyen_webhook(body):
    code = body["notificationItems"][0]["NotificationRequestItem"]["eventCode"]
    content = openapi("adyen-webhooks")["webhooks"][f"/{code}"]["post"]["requestBody"]["content"]
    _check("adyen-webhooks", content["application/json"]["schema"], body)


def decode_form(encoded):
    """`a[b]=1&c[]=x` as {"a": {"b": 1}, "c": ["x"]}. Metadata stays text."""
    decoded = {}
    for key, text in parse_qsl(encoded.decode() if isinstance(encoded, bytes) else encoded):
        name, bracket, inner = key.removesuffix("]").partition("[")
        typed = name != "metadata" and re.fullmatch(r"true|false|0|[1-9]\d*", text)
        value = json.loads(text) if typed else text
        if not bracket:
            decoded[name] = value
        elif not inner or inner.isdigit():
            decoded.setdefault(name, []).append(value)
        else:
            decoded.setdefault(name, {})[inner] = value
    return decoded


@cache
def fragment_schema():
    return graphql.build_schema(_read("fragment.graphql"))


def check_graphql(query, variables=None):
    """The document is valid, and the variables fit it."""
    document = graphql.parse(query)
    assert graphql.validate(fragment_schema(), document) == []
    result = graphql.execute_sync(fragment_schema(), document, variable_values=variables)
    assert [error.message for error in result.errors or () if not error.path] == []
