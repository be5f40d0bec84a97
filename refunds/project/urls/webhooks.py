"""Routes of providers' webhooks, with their full paths."""

from django.urls import URLPattern, URLResolver, path

from reconciliation.inbound.webhooks import receive

urlpatterns: list[URLPattern | URLResolver] = [
    path("webhooks/<str:account>/", receive, name="webhook"),
    path("webhooks/<str:account>", receive),  # Providers follow no redirect.
]
