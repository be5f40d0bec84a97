"""Fragment's sandbox, for `refund-desk rehearse`. Payments have a mode; credentials have none."""

from pydantic import AliasPath, Field

from refunds.providers.fragment.adapter import FragmentAdapter
from refunds.providers.sandbox import Sandbox
from refunds.providers.wire import Wire, Word

MOST_ENTRIES = 200  # Fragment's largest page.
READ_MODE = "query DeskMode($target: PaymentMatchInput!) { payment(payment: $target) { mode } }"
LIST_ENTRIES = (
    "query DeskCount($ledger: LedgerMatchInput!) { ledger(ledger: $ledger) {"
    f" ledgerEntries(first: {MOST_ENTRIES}) {{ nodes {{ id }} }} }} }}"
)


class _Payment(Wire):
    mode: Word


class _Ledger(Wire):
    entries: list[object] = Field(validation_alias=AliasPath("ledgerEntries", "nodes"))


class FragmentSandbox(Sandbox):
    adapter: FragmentAdapter
    missing_payment = "refund-desk-no-such-payment"

    def why_not_test(self, payment_id: str | None) -> str | None:
        if payment_id is None:
            return "At Fragment only a payment shows that. Give a sandbox one with --payment."
        target = {"ik": payment_id, "ledger": self.adapter.ledger_match}
        mode = _Payment.read(self.adapter.query(READ_MODE, "payment", target=target)[0]).mode
        return None if mode == "sandbox" else f"The payment's mode is {mode}, not sandbox."

    def count_ledger_entries(self) -> int | None:
        found, _ = self.adapter.query(LIST_ENTRIES, "ledger", ledger=self.adapter.ledger_match)
        count = len(_Ledger.read(found).entries)
        return count if count < MOST_ENTRIES else None


SANDBOX = FragmentSandbox
