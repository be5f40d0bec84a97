"""A command loads only what it needs."""

import pytest
from django.core.management import get_commands, load_command_class
from django.db.migrations.loader import MigrationLoader

from refunds.project import migration_files
from refunds.project.management.summaries import summaries

LIST_MODULES = """
import atexit, sys
atexit.register(lambda: print(*sys.modules))
from refunds.project.cli import main
main()
"""
SLOW_TO_IMPORT = {
    "cryptography",
    "django_q.cluster",
    "drf_spectacular.openapi",
    "graphql",
    "httpx",
    "openpyxl",
    "reconciliation.tasks",
    "refunds.admin",
    "refunds.api",
    "refunds.migrations.0001_initial",
    "refunds.simulator",
    "requests",
    "rest_framework.views",
}


def modules_of(desk, *arguments):
    done = desk.python("-c", LIST_MODULES, *arguments)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_sets_nothing_up(install):
    assert not modules_of(install(), "--help") & {"django.db.models", "pydantic", "psycopg"}


@pytest.mark.parametrize("command", ["verify", "add_user shop --service --role requester"])
def test_a_command_imports_no_page_job_workbook_or_migration(install, database_url, command):
    desk = install(DATABASE_URL=database_url)
    desk.configure('[accounts.stripe]\nprovider = "stripe"\napi_key = "sk_test_unused"')
    modules = modules_of(desk, *command.split())
    assert "refunds.project.schema" in modules
    assert not modules & SLOW_TO_IMPORT


def test_the_summaries_are_those_of_the_commands():
    ours = {name: app for name, app in get_commands().items() if app.startswith("re")}
    helps = {name: load_command_class(app, name).help for name, app in ours.items()}
    assert summaries() == {name: text.split(". ")[0].rstrip(".") for name, text in helps.items()}


def test_the_migrations_on_disk_are_those_that_django_finds():
    assert migration_files.on_disk() == set(MigrationLoader(None).disk_migrations)
