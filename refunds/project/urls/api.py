"""Routes of the REST API, with their full paths."""

from django.urls import URLPattern, URLResolver, include, path

from refunds.api import urls

urlpatterns: list[URLPattern | URLResolver] = [path("api/v1/", include(urls)), urls.anything_else]
