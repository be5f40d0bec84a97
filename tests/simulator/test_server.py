import re
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from refunds.simulator import NotSupported, dialect_names, simulator_process
from tests.simulator.callers import Stripe
from tests.support.providers import ADAPTERS


@pytest.mark.parametrize("name", ADAPTERS)
def test_every_adapter_has_a_dialect_whose_account_it_accepts(provider, name):
    adapter = ADAPTERS[name]

    assert name in dialect_names()
    assert adapter.settings_class(**provider.account_config()).provider == name


@pytest.mark.parametrize("name", ["stripe"])
def test_many_callers_with_one_key_get_one_refund(provider, caller, payment):
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: caller.refund_id(caller.send(payment)), range(24)))

    assert ids == {refund.id for refund in provider.all_refunds()}
    assert len(ids) == 1


@pytest.mark.parametrize("body", [b" ", b"\xff", b"[]", b'{"query":1,"amount":{"value":[]}}'])
def test_a_bad_body_is_refused(provider, caller, payment, body):
    provider.inject("refuse")
    url = caller.send(payment).request.url

    assert caller.http.post(url, content=body).is_client_error
    assert provider.all_refunds() == []


@pytest.mark.parametrize(
    "sent", [b"hello\r\n\r\n", b"POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n"]
)
def test_bad_http_is_refused(simulator, sent):
    with socket.create_connection(("127.0.0.1", urlsplit(simulator.url).port)) as connection:
        connection.sendall(sent)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize("name", ["stripe"])
def test_closing_frees_a_blocked_caller(simulator, provider, caller, payment):
    gate = provider.block_next_send()
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(caller.send, payment)
        gate.wait_until_blocked()
        simulator.close()
        assert isinstance(sending.exception(timeout=10), httpx.TransportError)


def test_the_control_api_serves_only_its_methods_and_no_web_page(simulator):
    with httpx.Client(base_url=f"{simulator.url}/stripe/a/", trust_env=False) as http:
        assert http.post("all_refunds").json() == []
        assert http.post("_payment").status_code == 404
        assert http.post("all_refunds", headers={"Origin": "null"}).status_code == 403


def test_a_simulator_in_its_own_process_has_the_same_controls():
    then = datetime(2027, 1, 1, tzinfo=UTC)
    with simulator_process() as simulator:
        provider = simulator.provider("stripe")
        first, second = provider.add_payments(2, 100_00)
        outside = provider.add_outside_refund(second, 1, created_at=then)
        provider.inject("html_body", payment=first)
        with (caller := Stripe(provider)).http:
            caller.send(first)

        assert provider.refund_counts() == {first: 1, second: 1}
        assert provider.refunds_for(second) == [outside]
        assert outside.created_at == then
        assert provider.refunds_for(first)[0].id.encode() in provider.withheld_replies()[0]
        assert provider.webhooks()[0].refund_id == outside.id
        with pytest.raises(NotSupported):
            provider.ledger_entries()


def test_the_first_example_in_the_docs_prints_what_it_says(capsys):
    text = (Path(__file__).parents[2] / "docs" / "simulator.md").read_text()
    example = re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]

    exec(example, {})
    assert example.endswith(f"# {capsys.readouterr().out}")
