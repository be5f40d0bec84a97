"""The migrations that this version has. Django's loader would import each one to list it."""

import pkgutil
from importlib.util import find_spec

from django.apps import apps


def on_disk() -> set[tuple[str, str]]:
    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        if (package := find_spec(f"{app.name}.migrations"))
        for module in pkgutil.iter_modules(package.submodule_search_locations or ())
    }
