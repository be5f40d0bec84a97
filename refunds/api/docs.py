"""The OpenAPI document and its page. These alone also open to a person who is signed in."""

import functools
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpResponse
from django.shortcuts import render
from drf_spectacular.generators import SchemaGenerator
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import NotAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from refunds.api.access import BearerToken, needs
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
