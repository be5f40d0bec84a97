"""An account's signed webhooks."""

from typing import Literal

from refunds.simulator.books import Status
from refunds.simulator.control.base import Controls, choose, locked
from refunds.simulator.dialects.base import NotSupported, Webhook
from refunds.simulator.gateway import Gateway
from refunds.simulator.webhook_sender import WebhookSender


class WebhookControls(Controls):
    def __init__(self, gateway: Gateway) -> None:
        super().__init__(gateway)
        self._webhook_sender = WebhookSender(gateway)

    @locked
    def webhooks(self) -> list[Webhook]:
        """The outbox, oldest first, signed at this moment."""
        return [hook for each in self._processor.outbox if (hook := self._dialect.webhook(each))]

    @locked
    def take_webhooks(self) -> list[Webhook]:
        """The same, and the outbox is then empty."""
        hooks = self.webhooks()
        self._processor.outbox.clear()
        return hooks

    @locked
    def forge_webhook(
        self,
        payment_id: str,
        amount_minor: int,
        *,
        marker: str,
        other: Literal["payment", "merchant", "mode"] | None,
        status: Status = "succeeded",
    ) -> Webhook:
        """A well-signed webhook about a refund that is not in the books."""
        choose("difference", other, ("payment", "merchant", "mode", None))
        processor, payment = self._processor, self._payment(payment_id)
        if other == "payment":
            payment = processor.new_payment(payment.amount_minor, payment.currency)
        refund = processor.new_refund(payment, amount_minor, marker=marker, status=status)
        change = processor.new_change(payment, refund.created_at, refund)
        hook = self._dialect.webhook(
            change, other_merchant=other == "merchant", live=other == "mode"
        )
        if hook is None:
            raise NotSupported(f"{self.name} sends no webhook for a {status} refund.")
        return hook

    def deliver_webhooks_to(self, url: str | None) -> None:
        """Post the outbox to a loopback URL from now on, until each gets a 2xx. None stops it."""
        self._webhook_sender.aim_at(url)
