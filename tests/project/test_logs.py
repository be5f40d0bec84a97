import json
import logging
import uuid

import pytest
from django.http import HttpResponseForbidden
from django.urls import path

from refunds import configuration
from refunds.project.logs import Formatter

urlpatterns = [path("welcome/<token>/", lambda request, token: HttpResponseForbidden())]


@pytest.fixture
def lines(caplog):
    return lambda: [json.loads(Formatter().format(record)) for record in caplog.records]


def test_line_is_json_with_the_refunds_id(lines):
    refund_id = uuid.uuid4()
    logging.getLogger("refunds.example").info("Sent", extra={"refund_id": refund_id})
    (line,) = lines()
    assert line.pop("time")
    assert line == {
        "level": "INFO",
        "logger": "refunds.example",
        "message": "Sent",
        "refund_id": str(refund_id),
    }


def test_secrets_are_hidden_in_messages_fields_and_tracebacks(lines, settings):
    account = {"provider": "stripe", "api_key": "sk_test_hush", "webhook_secret": "whsec_hush"}
    settings.DESK_CONFIG = configuration.parse({"accounts": {"shop": account}})
    try:
        raise ValueError(f"sk_test_hush {settings.SECRET_KEY}")
    except ValueError:
        logging.getLogger("library").exception("Bearer hush", extra={"sent": ["whsec_hush"]})
    (line,) = lines()
    assert "ValueError" in line["exception"]
    assert "hush" not in str(line)
    assert settings.SECRET_KEY not in str(line)


@pytest.mark.urls(__name__)
@pytest.mark.parametrize("link", ["/welcome/one-time/", "/welcome/one-time/mistyped"])
def test_one_time_link_stays_out_of_the_log(client, db, lines, link):
    client.get(link)
    assert lines()
    assert "one-time" not in str(lines())


def test_the_web_server_logs_no_path(lines):
    logging.getLogger("waitress").error("Exception while serving /welcome/ one-time/")
    assert lines()[0]["message"] == "Exception while serving [hidden]"
