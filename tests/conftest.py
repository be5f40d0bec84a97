"""Gives the run a real PostgreSQL: the embedded one, in the home that `tests.settings` made."""

import os
import uuid
from urllib.parse import quote

import psycopg
import pytest
from django.db import connection

from refunds.project.postgres import embedded, supervisor

pytest_plugins = ["tests.support.fixtures"]

# Processes that tests start get the product's own settings.
os.environ["DJANGO_SETTINGS_MODULE"] = "refunds.project.settings"


def url_of(database):
    host = embedded.server_in(connection.settings_dict["HOME"]).attach()
    return f"postgresql://{supervisor.USER}@{quote(host, safe='')}/{database}"


@pytest.fixture(scope="session")
def postgres():
    """A connection to the run's server, which trades durability for speed."""
    with psycopg.connect(url_of(embedded.DATABASE), autocommit=True) as server:
        server.execute("ALTER SYSTEM SET fsync = off")
        server.execute("SELECT pg_reload_conf()")
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings_parallel_suffix, postgres):
    """Runs before pytest-django creates this worker's database."""


@pytest.fixture
def database_url(transactional_db):
    """DATABASE_URL for a process that is to share this test's database."""
    return url_of(connection.settings_dict["NAME"])


@pytest.fixture
def empty_database_url(postgres):
    """DATABASE_URL of a new database with no tables."""
    name = f"empty_{uuid.uuid4().hex}"
    postgres.execute(f"CREATE DATABASE {name}")
    yield url_of(name)
    postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def new_tables(db):
    """For a test that counts rows read: earlier tests leave dead rows and statistics behind."""
    with connection.cursor() as cursor:
        cursor.execute("TRUNCATE refunds_account CASCADE")
        cursor.execute(
            "DELETE FROM pg_statistic WHERE starelid IN (SELECT relid FROM pg_stat_user_tables)"
        )
