"""The [ledger_posting] section."""

from typing import Literal

from refunds.config.fields import Label, Section

Fact = Literal["amount", "currency", "account", "reference", "payment", "provider_refund_id"]


class PostingSettings(Section):
    to: Label  # The account whose ledger takes the entries.
    refund_type: Label
    reversal_type: Label
    # The entry types' parameters, and the fact that fills each.
    parameters: dict[str, Fact] = {"amount": "amount", "currency": "currency"}
