"""A database as hosts give them: its owner is no superuser, and its locale may be C."""

import json
import uuid

import pytest

from refunds.project.postgres import supervisor
from refunds.simulator import Simulator
from tests.conftest import url_of
from tests.project.installation import Installation

REQUEST = """
from refunds.domain.intent import make_intent
from refunds.domain.money import Money
from refunds.models import User
from refunds.services.requesting import request_refund
asked = dict(reference="r-1", account="stripe", payment="pi_1", reason="Returned")
intent = make_intent(money=Money(100, "USD"), customer="Søren 山田太郎 Иванов", **asked)
request_refund(intent=intent, actor=User.objects.get(username="shop"))
"""
SEARCH = """
import json
from refunds.models import Refund
from refunds.queries.search import everything
queries = "SOREN 山田 иВАН 田山".split()
print(json.dumps([everything(Refund.objects.all(), q).count() for q in queries]))
"""


@pytest.fixture
def hosted_url(postgres):
    name = f"hosted_{uuid.uuid4().hex}"
    postgres.execute(f"CREATE ROLE {name} LOGIN")
    postgres.execute(f"CREATE DATABASE {name} OWNER {name} TEMPLATE template0 LOCALE 'C'")
    yield url_of(name).replace(f"//{supervisor.USER}@", f"//{name}@")
    postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")
    postgres.execute(f"DROP ROLE {name}")


def test_search_works_there_and_survives_a_restore(hosted_url, tmp_path):
    desk = Installation(tmp_path / "home", DATABASE_URL=hosted_url)
    with Simulator() as simulator:
        desk.configure_stripe(simulator.provider("stripe"))
        desk.run("add_user", "shop", "--service", "--role", "requester")
        run_python(desk, REQUEST)
        desk.run("backup", tmp_path / "desk.backup")
        desk.run("restore", tmp_path / "desk.backup", "--replace")
        assert json.loads(run_python(desk, SEARCH)) == [1, 1, 1, 0]


def run_python(desk, code):
    done = desk.python("-c", f"import django; django.setup(){code}")
    assert done.returncode == 0, done.stderr
    return done.stdout
