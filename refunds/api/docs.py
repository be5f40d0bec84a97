"""The OpenAPI document and its page. These alone also open to a person who is signed in."""

import functools
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpResponse
from django.shortcuts import render
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import NotAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from refunds.api.access import BearerToken, needs
from refunds.api.parsing import Input
from refunds.domain import rights


@functools.cache
def document() -> dict[str, Any]:
    return dict(SchemaGenerator().get_schema(public=True))  # type: ignore[no-untyped-call]


class Schema(APIView):
    authentication_classes = [BearerToken, SessionAuthentication]
    http_method_names = ["get", "head"]
    schema = None

    @needs(rights.READ_REFUNDS)
    def get(self, request: Request) -> HttpResponse:
        return Response(document())


class Docs(Schema):
    @needs(rights.READ_REFUNDS)
    def get(self, request: Request) -> HttpResponse:
        return render(request._request, "api/docs.html", {"schema": document()})

    def handle_exception(self, exc: Exception) -> Any:
        is_browser = "text/html" in self.request.headers.get("Accept", "")
        if isinstance(exc, NotAuthenticated) and is_browser:
            return redirect_to_login(self.request.path)
        return super().handle_exception(exc)


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "refunds.api.access.BearerToken"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        return {"type": "http", "scheme": "bearer", "description": "From `refund-desk add_token`."}


class DeskSchema(AutoSchema):
    def get_operation_id(self) -> str:
        return f"{self.get_tags()[0]}_{getattr(self.view, 'action', '')}"

    def get_serializer_name(self, serializer: Any, direction: Any) -> str:
        return type(serializer).__name__.removesuffix("Reply")

    def _is_list_view(self, serializer: Any = None) -> bool:
        return False  # A page is an object, which its own serializer describes.

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> Any:
        schema = super()._map_basic_serializer(serializer, direction)  # type: ignore[no-untyped-call]
        if isinstance(serializer, Input):
            schema["additionalProperties"] = False
            for alias, name in serializer.aliases.items():
                field = schema["properties"][name]
                field["description"] = f"{field.get('description', '')} Or `{alias}`.".strip()
        return schema
