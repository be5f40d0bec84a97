"""Routes of the dashboard. Importing a module of an admin package registers its admin."""

from importlib import import_module
from pkgutil import walk_packages

from django.urls import URLPattern, URLResolver, path

import reconciliation.admin
import refunds.admin
from refunds.admin.site import site

for package in (refunds.admin, reconciliation.admin):
    for module in walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)

urlpatterns: list[URLPattern | URLResolver] = [path("", site.urls)]
