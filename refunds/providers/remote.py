"""The part of an adapter that is the same for every provider: faults become values here."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar

from pydantic import SecretStr

from refunds.config.account import AccountSettings
from refunds.domain.evidence import AccountFault, FailedLookup, ObservedRefund, Outcome, Reply
from refunds.providers.base import Adapter, RefundRequest
from refunds.providers.clock import ProviderClock
from refunds.providers.http import Answer, CallFailed, Http
from refunds.providers.wire import Unreadable

_SAYING = {
    Outcome.REFUSED: "{label} refused the refund",
    Outcome.NOT_SENT: "{label} did not carry out the request",
    Outcome.UNKNOWN: "{label}'s answer does not show whether it made the refund",
}


class HttpAdapter(Adapter):
    request_id_header: ClassVar[str]

    def __init__(self, settings: AccountSettings, *, pace: Callable[[], None]) -> None:
        super().__init__(settings, pace=pace)
        self.http = Http(
            timeout=settings.call_timeout_seconds, pace=pace, secrets=_secrets_of(settings)
        )

    @abstractmethod
    def _post(self, request: RefundRequest, seconds_left: Callable[[], float]) -> Answer:
        """Add the credentials, and send."""

    @abstractmethod
    def _judge(self, answer: Answer, request: RefundRequest) -> Reply:
        """What the answer proves about this one call. May raise Unreadable."""

    @abstractmethod
    def _probe(self) -> None:
        """Make a call that moves no money. Raises CallFailed if the credentials do not work."""

    def send(self, request: RefundRequest, *, seconds_left: Callable[[], float]) -> Reply:
        # Another host need not know the key, and the old one must not get today's credentials.
        if not f"{request.url}/".startswith(f"{self.settings.base_url}/"):
            detail = "The account's base_url has changed since this request was stored."
            return Reply(outcome=Outcome.NOT_SENT, detail=detail)
        try:
            answer = self._post(request, seconds_left)
        except CallFailed as failure:
            return Reply(
                outcome=Outcome.UNKNOWN if failure.may_have_arrived else Outcome.NOT_SENT,
                detail=failure.detail,
                fault=failure.fault,
                retry_after_seconds=failure.answer.retry_after_seconds if failure.answer else None,
            )
        try:
            return self._judge(answer, request)
        except Unreadable as problem:
            return self._error_reply(Outcome.UNKNOWN, answer, message=f"Unreadable: {problem}.")

    def check_credentials(self) -> str | None:
        try:
            self._probe()
        except (CallFailed, Unreadable) as failure:
            return self.failed_lookup(failure).detail
        return None

    def provider_clock(self) -> ProviderClock | None:
        return self.http.provider_clock()

    def close(self) -> None:
        self.http.close()

    def request_id(self, answer: Answer | None) -> str:
        value = answer.headers.get(self.request_id_header, "") if answer else ""
        return self.http.scrub(value)[:100]

    def failed_lookup(self, failure: CallFailed | Unreadable) -> FailedLookup:
        if isinstance(failure, Unreadable):
            return FailedLookup(
                detail=f"{self.capabilities.label}'s answer could not be read: {failure}."
            )
        return FailedLookup(
            detail=failure.detail,
            no_such_payment=failure.no_such_payment,
            fault=failure.fault,
            retry_after_seconds=failure.answer.retry_after_seconds if failure.answer else None,
            request_id=self.request_id(failure.answer),
        )

    def read_failed(
        self, answer: Answer, code: str = "", message: str = "", *, no_such_payment: bool = False
    ) -> CallFailed:
        return CallFailed(
            self.explain(
                f"{self.capabilities.label} answered with an error", answer, code, message
            ),
            answer=answer,
            fault=answer.fault,
            no_such_payment=no_such_payment,
        )

    def explain(self, saying: str, answer: Answer, code: str, message: str) -> str:
        facts = f"HTTP {answer.status}, {code}" if code else f"HTTP {answer.status}"
        return self.http.scrub(f"{saying} ({facts}). {message}".rstrip())

    def _refund_reply(
        self,
        refund: ObservedRefund,
        answer: Answer,
        *,
        replayed: bool | None = None,
        fault: AccountFault | None = None,
    ) -> Reply:
        body: dict[str, Any] = {
            "id": refund.id,
            "payment": refund.payment_id,
            "marker": refund.marker,
            "amount": refund.money.decimal,
            "currency": refund.money.currency,
            "status": refund.provider_status,
        }
        if replayed is not None:
            body[self.capabilities.replay_marker] = replayed
        return Reply(
            outcome=Outcome.MADE,
            detail=f"{self.capabilities.label} has the refund, as {refund.provider_status}.",
            refund=refund,
            replayed=replayed,
            fault=fault,
            http_status=answer.status,
            request_id=self.request_id(answer),
            body=body,
        )

    def _error_reply(
        self,
        outcome: Outcome,
        answer: Answer,
        *,
        code: str = "",
        message: str = "",
        replayed: bool | None = None,
        fault: AccountFault | None = None,
        request_id: str = "",
    ) -> Reply:
        saying = _SAYING[outcome].format(label=self.capabilities.label)
        said = {"code": code, "message": message}
        return Reply(
            outcome=outcome,
            detail=self.explain(saying, answer, code, message),
            replayed=replayed,
            fault=fault or (answer.fault if outcome is Outcome.NOT_SENT else None),
            retry_after_seconds=answer.retry_after_seconds,
            http_status=answer.status,
            request_id=self.http.scrub(request_id) or self.request_id(answer),
            body={name: self.http.scrub(text) for name, text in said.items() if text},
        )


def _secrets_of(settings: AccountSettings) -> Iterator[str]:
    for _, value in settings:
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, SecretStr):
                yield item.get_secret_value()


A = TypeVar("A", bound=HttpAdapter)
P = ParamSpec("P")
R = TypeVar("R")


def lookup(
    read: Callable[Concatenate[A, P], R],
) -> Callable[Concatenate[A, P], R | FailedLookup]:
    """Lets a read of several calls stop at its first fault, and return it as a value."""

    @functools.wraps(read)
    def guarded(adapter: A, /, *args: P.args, **kwargs: P.kwargs) -> R | FailedLookup:
        try:
            return read(adapter, *args, **kwargs)
        except (CallFailed, Unreadable) as failure:
            return adapter.failed_lookup(failure)

    return guarded
