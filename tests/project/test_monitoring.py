import re
from pathlib import Path

import pytest
from django.db import OperationalError, connection
from prometheus_client.parser import text_string_to_metric_families

from refunds.models import Heartbeat
from refunds.users.tokens import issue_token

ALERTS = Path(__file__).parents[2] / "deploy/alerts.yml"


@pytest.fixture
def scrape(client, cast):
    bearer = f"Bearer {issue_token(user=cast.auditor, actor=cast.admin)}"
    return lambda: client.get("/metrics", headers={"Authorization": bearer}).text


def figure(text, name, **labels):
    (value,) = [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"refund_desk_{name}" and labels.items() <= sample.labels.items()
    ]
    return value


def test_health_answers_a_probe_by_address_over_plain_http(client, db, settings):
    settings.SECURE_SSL_REDIRECT = True
    assert client.get("/healthz", headers={"Host": "unlisted.example"}).status_code == 200


def test_health_fails_while_the_database_does(client, db):
    def away(*query):
        raise OperationalError

    with connection.execute_wrapper(away):
        assert client.get("/healthz").status_code == 503


@pytest.mark.parametrize("authorization", ["", "Bearer ", "Bearer rd_wrong", "Basic é"])
def test_metrics_need_a_token(client, db, authorization):
    assert client.get("/metrics", headers={"Authorization": authorization}).status_code == 401


def test_metrics_show_unknown_refunds_the_backlog_calls_and_workers(desk, scrape):
    desk.sent("10.00")
    desk.sent("100.25", fault="lost_reply")
    desk.approved()
    desk.clock.advance(seconds=20)
    Heartbeat.objects.create(worker="here", seen_at=desk.clock.now())
    desk.clock.advance(seconds=40)

    text = scrape()
    assert figure(text, "refunds", account="stripe", state="unknown") == 1
    assert figure(text, "refunds", state="approved") == 1
    assert figure(text, "refunds", state="pending") == 0
    assert figure(text, "unknown_amount", currency="USD") == 100.25
    assert figure(text, "oldest_refund_seconds", state="unknown") == pytest.approx(60, abs=5)
    assert figure(text, "open_cases", kind="unknown") == 1
    assert figure(text, "recent_provider_calls", source="reply", outcome="unknown") == 1
    assert figure(text, "recent_provider_calls", source="reply", outcome="made") == 1
    assert 0 <= figure(text, "provider_latency_seconds", source="reply", quantile="0.5") < 30
    assert figure(text, "workers") == 0
    assert figure(text, "worker_heartbeat_age_seconds") == pytest.approx(40, abs=5)


def test_alert_rules_name_only_metrics_that_exist(scrape):
    names = {family.name for family in text_string_to_metric_families(scrape())}
    assert set() < set(re.findall(r"refund_desk_\w+", ALERTS.read_text())) <= names
