"""Makes an account go wrong, and says what its callers did."""

from typing import Literal, get_args

from refunds.simulator.books import Status
from refunds.simulator.control.base import Controls, choose, locked
from refunds.simulator.dialects.base import NotSupported
from refunds.simulator.faults import CALL_FAULTS, CALL_KINDS, REFUND_FAULTS, Gate, Rule
from refunds.simulator.gateway import OUTAGES, Received


class FaultControls(Controls):
    @locked
    def inject(
        self,
        fault: str,
        *,
        times: int | Literal["always"] | None = None,
        skip: int = 0,
        payment: str | None = None,
        probability: float | None = None,
        new_keys_only: bool = False,
        on: str | None = None,
        page: int | None = None,
        status: int | None = None,
        code: str = "",
        retry_after: float | None = None,
        seconds: float | None = None,
    ) -> None:
        """Arrange a fault: once by default, and without limit when it has a probability."""
        choose("fault", fault, (*CALL_FAULTS, *REFUND_FAULTS))
        if on is not None:
            choose("kind of call", on, CALL_KINDS if fault in CALL_FAULTS else ("send",))
        if fault == "wrong_currency" and len(self._dialect.currencies or ()) == 1:
            raise NotSupported(f"{self.name} has only one currency.")
        if times is None:
            times = 1 if probability is None else "always"
        if times != "always" and times < 1:
            raise ValueError('times must be at least 1, or "always".')
        if skip < 0:
            raise ValueError("skip cannot be negative.")
        if probability is not None and not 0 <= probability <= 1:
            raise ValueError("probability must be from 0 to 1.")
        rule = Rule(
            fault=fault,
            kinds=(on,) if on else CALL_FAULTS.get(fault, ("send",)),
            times=None if times == "always" else times,
            skip=skip,
            probability=1 if probability is None else probability,
            new_keys_only=new_keys_only,
            page=page,
            status=status,
            code=code,
            retry_after=retry_after,
            seconds=seconds,
        )
        self._processor.faults.add(rule, self._payment(payment).id if payment else None)

    @locked
    def block_next_send(
        self, *, payment: str | None = None, after_refunding: bool = False, on: str = "send"
    ) -> Gate:
        """Hold the next send before it runs, or hold its reply, until the gate is released."""
        choose("kind of call", on, CALL_KINDS)
        gate = Gate(after_refunding)
        rule = Rule(fault="block", kinds=(on,), gate=gate)
        self._processor.faults.add(rule, self._payment(payment).id if payment else None)
        self._gateway.gates.append(gate)
        return gate

    @locked
    def land_delayed(self) -> int:
        """Finish all that faults put off, and say how many things that was."""
        return self._processor.delayed.run_all()

    @locked
    def clear_faults(self) -> None:
        """End every fault, outage and limit. Delayed work, latency and start status stay."""
        self._gateway.reset_conditions()
        self.low_balance(False)
        self.come_up()

    @locked
    def go_down(self, how: str = "refuse") -> None:
        """One of "refuse", "reset", "503" and "hang". No call has any effect meanwhile."""
        choose("outage", how, tuple(OUTAGES))
        self._gateway.outage = how
        if how == "refuse":
            self._gateway.listener.refuse()
        else:
            self._gateway.listener.listen()

    @locked
    def come_up(self) -> None:
        self._gateway.outage = None
        self._gateway.listener.listen()

    @locked
    def prune_keys(self) -> None:
        self._gateway.keys.clear()

    def ignore_keys(self, on: bool = True) -> None:
        self._gateway.ignores_keys = on

    def refuse_credentials(self, on: bool = True) -> None:
        self._gateway.refuses_credentials = on

    def read_only(self, on: bool = True) -> None:
        self._gateway.read_only = on

    def hide_merchant(self, on: bool = True) -> None:
        """The key may not read whose it is."""
        self._gateway.hides_merchant = on

    @locked
    def expire_tokens(self) -> None:
        self._dialect.tokens.clear()

    @locked
    def low_balance(self, on: bool = True) -> None:
        """When it ends, the refunds that waited for funds settle."""
        if self._processor.low_balance and not on:
            for refund in self._books.refunds.values():
                if refund.reason == "insufficient_funds":
                    self._processor.settle_if_pending(refund)
        self._processor.low_balance = on

    @locked
    def start_refunds_as(self, status: Status, *, settle_after: float | None = None) -> None:
        """New refunds start "succeeded" until this is called. `settle_after` is in seconds."""
        choose("status", status, get_args(Status))
        self._processor.start_status, self._processor.settle_after = status, settle_after

    def send_date_header(self, on: bool = True) -> None:
        """It is on from the start only where the simulator runs on real time."""
        self._gateway.sends_date = on

    def set_latency(self, seconds: float) -> None:
        self._gateway.latency = seconds

    @locked
    def set_rate_limit(self, per_second: int | None, *, retry_after: float | None = 1) -> None:
        """Answer 429 past this many calls in any one second of the simulator's clock."""
        self._gateway.rate_limit, self._gateway.retry_after = per_second, retry_after

    # What callers did

    def call_count(self, kind: str | None = None) -> int:
        return len(self.call_times(kind))

    @locked
    def call_times(self, kind: str | None = None) -> list[float]:
        """Unix times of arrival. "rate_limited" gives those that the limit turned away."""
        if kind is not None:
            choose("kind of call", kind, (*CALL_KINDS, "rate_limited"))
        kinds = (kind,) if kind else CALL_KINDS
        return sorted(at for each in kinds for at in self._gateway.call_times[each])

    @locked
    def requests(self, kind: str | None = None) -> list[Received]:
        """The newest 10,000 at most."""
        return [each for each in self._gateway.received if kind in (None, each.kind)]

    @locked
    def withheld_replies(self) -> list[bytes]:
        """The true body of each reply that a fault lost or spoiled; the newest 10,000 at most."""
        return list(self._gateway.withheld)
