"""A desk on the simulator, with the small cast that most tests share."""

import itertools
from types import SimpleNamespace

from django.conf import settings

from refunds import configuration
from refunds.domain.intent import make_intent
from refunds.domain.money import Money
from refunds.models import Case, User
from refunds.services import approving, configuring, requesting
from refunds.worker.inline import work_until_idle

CAST = {
    "requester": ["requester"],
    "approver": ["approver"],
    "second_approver": ["approver"],
    "operator": ["operator"],
    "second_operator": ["operator"],
    "auditor": ["auditor"],
    "admin": ["admin"],
}


def make_cast():
    people = [User(username=name, roles=roles) for name, roles in CAST.items()]
    people.append(User(username="shop", roles=["requester"], is_service=True))
    return SimpleNamespace(**{user.username: user for user in User.objects.bulk_create(people)})


class Desk:
    """One account, named after its provider. `provider` is that account at the simulator."""

    def __init__(self, *, simulator, clock, cast, provider_name):
        self.simulator, self.clock, self.cast = simulator, clock, cast
        self.account = provider_name
        self.provider = simulator.provider(provider_name)
        self._numbers = itertools.count(1)
        self._tables = {"accounts": {}}
        self.add_account(provider_name, self.provider)

    def add_account(self, name, provider, **changes):
        section = {**provider.account_config(), "requests_per_second": 100_000, **changes}
        self.configure(accounts={**self._tables["accounts"], name: section})

    def configure_account(self, **changes):
        section = {**self._tables["accounts"][self.account], **changes}
        self.configure(accounts={**self._tables["accounts"], self.account: section})

    def configure(self, **tables):
        """Sets top-level keys of config.toml, as a restart would."""
        self._tables |= tables
        settings.DESK_CONFIG = configuration.parse(self._tables)
        configuring.register_configured_accounts()

    def payment(self, amount="250.00", currency="USD", **details):
        return self.provider.add_payment(Money.parse(amount, currency).minor, currency, **details)

    def intent(self, amount="100.00", currency="USD", **fields):
        fields.setdefault("reference", f"order-{next(self._numbers)}-return")
        fields.setdefault("account", self.account)
        fields.setdefault("reason", "Item returned")
        fields["payment"] = fields.get("payment") or self.payment(currency=currency)
        return make_intent(money=Money.parse(amount, currency), **fields)

    def request(self, amount="100.00", *, actor=None, **fields):
        intent = self.intent(amount, **fields)
        return requesting.request_refund(intent=intent, actor=actor or self.cast.requester).refund

    def approve(self, refund, actor=None):
        return approving.approve_refund(refund_id=refund.pk, actor=actor or self.cast.approver)

    def approved(self, amount="100.00", **fields):
        return self.approve(self.request(amount, **fields))

    def sent(self, amount="100.00", *, fault=None, **fields):
        """Requested, approved and given to the worker once."""
        refund = self.approved(amount, **fields)
        if fault:
            self.provider.inject(fault)
        self.work()
        refund.refresh_from_db()
        return refund

    def work(self, **after):
        """Let time pass, then do all that is due. Gives how many steps that took."""
        self.clock.advance(**after)
        return work_until_idle()

    def state(self, refund):
        refund.refresh_from_db()
        return refund.state

    def at_provider(self, refund):
        return self.provider.refunds_for(refund.payment_reference)

    def open_cases(self, refund=None):
        """Their kinds, sorted."""
        cases = Case.objects.filter(closed_at=None, **({"refund": refund} if refund else {}))
        return sorted(cases.values_list("kind", flat=True))
