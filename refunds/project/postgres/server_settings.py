"""Where the database is: at DATABASE_URL, or else embedded in the home."""

import os
from pathlib import Path
from typing import Any

import dj_database_url

from refunds.domain.errors import InvalidInput
from refunds.project.home import EXTERNAL_DATABASE_FILE
from refunds.project.postgres import embedded, supervisor

# A server that vanishes without closing its connections is noticed in under a minute.
_OPTIONS = {
    "application_name": "refund-desk",
    "connect_timeout": 5,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    "prepare_threshold": 5,  # Only `store.statements` can prepare. Django's own cursor never does.
}


def server_settings(home: Path) -> dict[str, Any]:
    server = _server(home)
    options = _OPTIONS | server.get("OPTIONS", {})
    return server | {"OPTIONS": options, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}


def _server(home: Path) -> dict[str, Any]:
    url = os.environ.get("DATABASE_URL", "").strip()
    if not url and (home / EXTERNAL_DATABASE_FILE).exists():
        raise InvalidInput(
            "no_database_url",
            f"The desk in {home} keeps its data at DATABASE_URL, which is not set. Set it. "
            f"To start an embedded database instead, delete {EXTERNAL_DATABASE_FILE} there.",
        )
    if not url:
        return {
            "ENGINE": "refunds.project.postgres",
            "HOME": home,
            "NAME": embedded.DATABASE,
            "USER": supervisor.USER,
            "PORT": 5432,
        }
    try:
        server = dict(dj_database_url.parse(url))
    except ValueError:
        server = {}
    if server.get("ENGINE") != "django.db.backends.postgresql" or not server.get("NAME"):
        raise InvalidInput(
            "bad_database_url",
            "DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE, with "
            "special characters percent-encoded.",
        )
    return server
