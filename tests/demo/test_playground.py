"""One demo serves all of this, since setting one up takes seconds."""

import re
import signal
from collections import Counter
from contextlib import ExitStack
from itertools import takewhile
from uuid import uuid4

import httpx

from refunds.demo.faults import PAYMENTS
from tests.project.installation import Installation, eventually, family_of, is_running

OUTCOMES = {"pi_ok": "succeeded", "pi_fails_later": "succeeded", "pi_refused": "failed"}


class Visitor:
    """Knows what the demo printed, and nothing else."""

    def __init__(self, welcome, clients):
        self.welcome, self.clients = welcome, clients
        self.api = self.browser()
        self.api.headers["Authorization"] = "Bearer " + self.printed(r"API token: (\S+)")

    def printed(self, pattern):
        return re.search(pattern, self.welcome)[1]

    def browser(self):
        url = self.printed(r"Refund Desk is at (\S+)")
        client = httpx.Client(base_url=url, trust_env=False, follow_redirects=True, timeout=60)
        return self.clients.enter_context(client)

    def sign_in(self, name):
        browser = self.browser()
        password = self.printed(r"password (\S+)")
        page = press(browser, browser.get("/").url, login=name, password=password)
        assert (page.status_code, page.url.path) == (200, "/")
        return browser

    def results(self, path, headers=None, **query):
        return self.api.get(f"/api/v1/{path}/", params=query, headers=headers).json()["results"]

    def refund(self, payment, approver):
        body = {"reference": uuid4().hex, "account": payment.account, "payment": payment.id}
        body |= {"amount": f"{len(self.results('refunds', limit=500))}.00", "reason": "Returned"}
        made = self.api.post("/api/v1/refunds/", json=body | {"currency": payment.currency}).json()
        path = f"/api/v1/refunds/{made['id']}/"
        self.api.post(f"{path}approve/", headers=approver).raise_for_status()

        def outcome():
            refund = self.api.get(path).json()
            is_on_its_way = refund["state"] in ("approved", "sending")
            return "held" if refund["hold"] else not is_on_its_way and refund["state"]

        return eventually(outcome)


def press(browser, url, **fields):
    return browser.post(url, data={"csrfmiddlewaretoken": browser.cookies["csrftoken"], **fields})


def test_a_newcomer_finds_a_full_desk_provokes_each_fault_and_leaves_nothing(machine):
    demo = machine.start("demo", "--port=0")
    welcome = "".join(takewhile(lambda line: "Ctrl-C" not in line, demo.stdout))
    assert "API token" in welcome, demo.log.read_text()
    with ExitStack() as clients:
        visitor = Visitor(welcome, clients)
        beside = Installation(visitor.printed(r"REFUND_DESK_HOME=(\S+)"))
        beside.env.pop("DATABASE_URL", None)
        approver = {"Authorization": "Bearer " + beside.run("add_token", "approver").split()[-1]}
        check_the_opening_scene(visitor, approver)
        for payment in PAYMENTS:
            expected = (
                "held" if payment.id == "pi_disputed" else OUTCOMES.get(payment.id, "unknown")
            )
            assert visitor.refund(payment, approver) == expected, payment
        for _ in range(6):
            assert visitor.refund(PAYMENTS[1], approver) == "unknown"
        assert not visitor.results("cases", approver, open="true", kind="account")

        family = family_of(demo)
        demo.send_signal(signal.SIGTERM)
        demo.wait(60)
    assert len(family) > 5
    eventually(lambda: not any(map(is_running, family)))
    assert not list(machine.scratch.iterdir())
    assert demo.log.read_text() == ""


def check_the_opening_scene(visitor, approver):
    def kinds(account):
        cases = visitor.results("cases", approver, open="true", account=account)
        return Counter(case["kind"] for case in cases)

    assert kinds("stripe-us") == {"unknown": 3} | dict.fromkeys(
        ("late_failure", "held", "underpaid", "overpaid"), 1
    )
    assert kinds("fragment") == {"unknown": 1}
    assert set(kinds("stripe-legacy")) == {"outside_refund", "failed", "overdue", "dispute"}
    refunded = {each["account"] for each in visitor.results("refunds", state="succeeded")}
    assert refunded >= {"stripe-us", "fragment", "adyen", "paypal"}
    assert [batch["states"] for batch in visitor.results("batches")] == [{"awaiting_approval": 18}]
    assert "It looks like" in visitor.sign_in("approver2").get("/approvals/").text
    operator = visitor.sign_in("operator")
    stylesheet = re.search(r'href="([^"]+\.css)"', operator.get("/").text)[1]
    assert operator.get(stylesheet).headers["Content-Type"].startswith("text/css")
