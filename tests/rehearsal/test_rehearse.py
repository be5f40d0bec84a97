import json
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection

from refunds import clients, clock
from refunds.providers.http import Answer, Http
from refunds.providers.sandbox import sandbox_for
from refunds.providers.stripe.adapter import StripeAdapter
from refunds.rehearsal import redaction, run
from refunds.rehearsal.payment import prepare
from refunds.rehearsal.tap import Tap
from refunds.services import configuring
from refunds.simulator import Simulator
from refunds.simulator.dialects import fragment
from refunds.simulator.processor import Processor
from tests.project.installation import Installation
from tests.support.localstripe import localstripe  # noqa: F401

# The simulator's threads are in this process, and the forked workers do not use them.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


def as_toml(section):
    section = section | {"requests_per_second": 1000}
    return "[accounts.test]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in section.items())


def rows(output, name):
    """The measured value and the result of each row with this name."""
    cells = (re.split(r"\s{2,}", line.strip()) for line in output.splitlines())
    return [(row[2], row[3].partition(":")[0]) for row in cells if row[0] == name]


@pytest.fixture
def simulator():
    with Simulator() as simulator:
        yield simulator


@pytest.fixture
def rehearse(transactional_db, postgres, tmp_path, monkeypatch):
    """Gives what was printed, and the refusal or failure if there was one."""
    monkeypatch.setattr(clock, "source", clock.source)
    monkeypatch.setattr(settings, "DESK_CONFIG", settings.DESK_CONFIG)

    def rehearse(section, payment=None):
        (tmp_path / "config.toml").write_text(as_toml(section))
        lines = []
        try:
            settings.DESK_CONFIG = run.config_for("test", tmp_path / "config.toml")
            configuring.register_configured_accounts()
            run.rehearse("test", Tap(tmp_path), payment_id=payment, say=lines.append)
        except CommandError as error:
            return "\n".join(lines), str(error)
        finally:
            print(*lines, sep="\n")
        return "\n".join(lines), None

    database = connection.settings_dict["NAME"]
    yield rehearse
    clients.close_all()
    connection.close()
    if (copy := connection.settings_dict["NAME"]) != database:  # A rehearsal ends in its copy.
        connection.settings_dict["NAME"] = database
        postgres.execute(f"DROP DATABASE {copy} WITH (FORCE)")


@pytest.mark.parametrize("name", ["fragment", "paypal"])
def test_it_passes_on_a_payment_that_has_a_refund_already(rehearse, simulator, name):
    provider = simulator.provider(name)
    payment = provider.add_payment(50_00)
    provider.add_outside_refund(payment, 1_00)
    output, error = rehearse(provider.account_config(), payment)
    assert error is None
    assert rows(output, "Refunds at the provider") == [("1", "held")] * 6
    assert len(provider.refunds_for(payment)) == 1 + 6
    if name == "fragment":
        assert rows(output, "Replay marker") == [("isIkReplay: true", "held")]
        assert rows(output, "Ledger entries after the replay") == [("9", "held")]


def test_on_adyen_it_claims_no_count(rehearse, simulator):
    adyen = simulator.provider("adyen")
    output, error = rehearse(adyen.account_config())
    assert error is None
    assert rows(output, "Refunds at the provider") == [("-", "not testable here")] * 6
    assert rows(output, "Refunds named in its replies") == [("1", "held")] * 6
    assert len(adyen.all_refunds()) == 6


@pytest.mark.parametrize(
    ("name", "row"),
    [("stripe", "Refunds at the provider"), ("adyen", "Refunds named in its replies")],
)
def test_it_fails_where_keys_are_ignored(rehearse, simulator, name, row):
    provider = simulator.provider(name)
    provider.ignore_keys()
    output, error = rehearse(provider.account_config())
    assert error
    assert ("2", "FAILED") in rows(output, row)


def test_it_fails_where_the_marker_is_hidden(rehearse, simulator, monkeypatch):
    accept = Processor.accept

    def accept_unmarked(self, *arguments, details, **fields):
        unmarked = fields | {"marker": "", "details": details | {"metadata": {}}}
        return accept(self, *arguments, **unmarked)

    monkeypatch.setattr(Processor, "accept", accept_unmarked)
    output, error = rehearse(simulator.provider("stripe").account_config())
    assert error
    assert rows(output, "Our marker in a lookup") == [("hidden", "FAILED")]


def test_on_localstripe_lookups_save_the_desk_but_keys_fail(rehearse, localstripe):  # noqa: F811
    output, error = rehearse(localstripe.account_config(), localstripe.add_payment(25_00))
    assert error
    assert rows(output, "Refunds at the provider") == [("1", "held")] * 5 + [("2", "FAILED")]
    assert rows(output, "Another amount under its key gets") == [("a second refund", "FAILED")]


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("stripe", {"api_key": "sk_live_1"}, "sk_test_"),
        ("stripe", {"mode": "watch"}, "watch mode"),
        ("adyen", {"live": True}, "live account"),
        ("adyen", {}, "base_url"),
        ("paypal", {}, "base_url"),
        ("fragment", {}, "production"),
    ],
)
def test_it_refuses_what_is_not_known_to_be_test(
    rehearse, simulator, monkeypatch, name, changes, cause
):
    """The simulator stands in for a proxy on this machine, with live payments behind it."""
    call, show = Http.call, fragment._show_payment

    def call_unnamed(*arguments, **more):
        answer = call(*arguments, **more)
        return Answer(answer.status, {**answer.headers, "server": "proxy"}, answer.content)

    monkeypatch.setattr(Http, "call", call_unnamed)
    monkeypatch.setattr(fragment, "_show_payment", lambda *a: show(*a) | {"mode": "production"})
    provider = simulator.provider(name)
    _, error = rehearse(provider.account_config() | changes, provider.add_payment(50_00))
    assert cause in error
    assert provider.call_count("send") == 0


def test_a_provider_with_no_sandbox_is_known_to_be_test_only_on_the_simulator(simulator):
    class PlugIn(StripeAdapter):
        """Its package is this one, which has no sandbox.py."""

    config = simulator.provider("stripe").account_config()
    adapter = PlugIn(PlugIn.settings_class(**config), pace=lambda: None)
    assert sandbox_for(adapter).why_not_test(None) is None
    adapter.close()
    adapter.http.call = lambda *_: Answer(200, {}, b"")
    assert "cannot tell test from live" in sandbox_for(adapter).why_not_test(None)


def test_an_unknown_currency_is_named(simulator):
    settings = StripeAdapter.settings_class(**simulator.provider("stripe").account_config())
    with pytest.raises(CommandError, match="'ZZZ' is not a currency"):
        prepare(sandbox_for(StripeAdapter(settings, pace=lambda: None)), None, "zzz")


def test_a_payment_too_small_to_show_a_duplicate_is_refused(rehearse, simulator):
    stripe = simulator.provider("stripe")
    _, error = rehearse(stripe.account_config(), stripe.add_payment(10_00))
    assert "needs $14.42" in error
    assert stripe.all_refunds() == []


def test_the_command_reads_the_config_and_touches_nothing_else(simulator, tmp_path):
    stripe, scratch = simulator.provider("stripe"), Path(tempfile.mkdtemp())
    config = stripe.account_config()
    machine = Installation(
        tmp_path / "home", TMPDIR=str(scratch), DATABASE_URL="not a URL", PGSERVICE="none"
    )
    machine.configure(as_toml(config) + '[accounts.live]\napi_key = "env:NOT_SET"\n')
    try:
        output = machine.run("rehearse", "test", "--record", tmp_path / "record.json")
        assert not list(scratch.iterdir())
    finally:
        shutil.rmtree(scratch)
    assert [path.name for path in machine.home.iterdir()] == ["config.toml"]
    assert rows(output, "Refunds at the provider") == [("1", "held")] * 6
    assert sorted(each.amount_minor for each in stripe.all_refunds()) == list(range(100, 106))
    record = (tmp_path / "record.json").read_text()
    assert config["api_key"] not in record
    assert all(each.id in record and each.marker in record for each in stripe.all_refunds())


def test_it_does_not_run_in_a_database_that_it_did_not_make():
    with pytest.raises(CommandError, match="a database of its own"):
        call_command("rehearse", "test")


def test_a_record_keeps_only_listed_values():
    key = "0" * 32 + "-1"
    body = {
        "id": "re_1",
        "access_token": "token",
        "payer": {"email_address": "ann@example.com", "phone": 5550100},
        "metadata": {"ann@example.com": "vip", "status": "Ann", "refund_desk_key": key},
    }
    headers = {"Authorization": "Bearer token", "Request-Id": "req_1"}
    assert redaction.message(headers, json.dumps(body).encode(), str) == {
        "headers": {"request-id": "req_1"},
        "body": {
            "id": "re_1",
            "access_token": "[removed]",
            "payer": {"email_address": "[removed]", "phone": "[removed]"},
            "metadata": {"refund_desk_key": key},
        },
    }
