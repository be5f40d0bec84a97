"""One account's front door: credentials, rate limit, idempotency keys and faults."""

import math
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from datetime import datetime
from email.utils import formatdate

from refunds.simulator.dialects.base import Call, Dialect, Refusal, Result, Write
from refunds.simulator.faults import CALL_FAULTS, Gate, Rule
from refunds.simulator.processor import Processor
from refunds.simulator.wire import Delivery, Listener, Request, Response

MAX_LOGGED = 10_000
NO_REPLY = Response(0, delivery="dropped")
HTML = b"<!doctype html><html><body><h1>Please wait while we check your browser</h1></body></html>"
SPOILED_DELIVERIES: dict[str, Delivery] = {
    "lost_reply": "dropped",
    "truncated_body": "truncated",
    "dripping_body": "dripping",
    "hanging_body": "hanging_body",
    "hang": "hanging",
}
OUTAGES = {
    "refuse": NO_REPLY,
    "reset": NO_REPLY,
    "hang": Response(0, delivery="hanging"),
    "503": Response(503, b"Service Unavailable", content_type="text/plain"),
}


@dataclass(frozen=True, kw_only=True)
class Received(Request):
    kind: str
    at: datetime
    key: str
    payment_id: str | None
    fault: str | None


@dataclass(slots=True)
class StoredKey:
    first_seen: datetime
    fingerprint: object
    result: Result | None  # None while the first request is running.


class Gateway:
    def __init__(self, processor: Processor, dialect_class: type[Dialect]) -> None:
        self.lock = threading.RLock()
        self.closing = threading.Event()
        self.processor = processor
        self.listener = Listener(self.handle)
        self.dialect = processor.conventions = dialect_class(processor, url=self.listener.url)
        self.keys: dict[str, StoredKey] = {}
        self.keys_ever_sent: set[str] = set()
        self.gates: list[Gate] = []
        self.received: deque[Received] = deque(maxlen=MAX_LOGGED)
        self.withheld: deque[bytes] = deque(maxlen=MAX_LOGGED)
        self.call_times: defaultdict[str, list[float]] = defaultdict(list)
        self.admitted: deque[float] = deque()
        self.latency = 0.0
        self.sends_date = False
        self.reset_conditions()
        self.listener.listen()

    def reset_conditions(self) -> None:
        self.outage: str | None = None
        self.ignores_keys = False
        self.refuses_credentials = False
        self.read_only = False
        self.hides_merchant = False
        self.hides_reports = False
        self.rate_limit: int | None = None
        self.retry_after: float | None = None
        self.processor.faults.clear()
        while self.gates:
            self.gates.pop().release()

    def close(self) -> None:
        self.closing.set()
        self.listener.close()
        with self.lock:
            self.reset_conditions()

    def catch_up(self) -> None:
        self.processor.delayed.run_due()
        self.processor.settling.run_due()

    def handle(self, request: Request) -> Response:
        with self.lock:
            self.catch_up()
            now = self.processor.now()
            call = self.dialect.route(request)
            response = self._turn_away(request, call, now.timestamp())
            rule, gate = (None, None) if response else self._draw_faults(call)
            self._log(request, call, now, rule)
        if gate and not gate.after_refunding:
            gate.hold()
        if response is None:
            with self.lock:
                response = self._run_with(rule, call) if rule else self._run(call)
        if gate and gate.after_refunding:
            gate.hold()
        if self.latency:
            self.closing.wait(self.latency)
        if self.sends_date:
            date = formatdate(self.processor.now().timestamp(), usegmt=True)
            response = replace(response, headers={**response.headers, "Date": date})
        return response

    def _turn_away(self, request: Request, call: Call, now: float) -> Response | None:
        if self.outage:
            return OUTAGES[self.outage]
        if self.refuses_credentials or not self.dialect.is_authorised(request, call):
            return self._refuse(call, 401)
        if self.read_only and call.kind in ("send", "ledger"):
            return self._refuse(call, 403)
        if self.hides_merchant and call.kind == "identity":
            return self._refuse(call, 403)
        if self.hides_reports and call.kind == "report":
            return self._refuse(call, 403)
        if self.rate_limit is not None:
            while self.admitted and self.admitted[0] <= now - 1:
                self.admitted.popleft()
            if len(self.admitted) >= self.rate_limit:
                self.call_times["rate_limited"].append(now)
                return self._refuse(call, 429, retry_after=self.retry_after)
            self.admitted.append(now)
        return None

    def _draw_faults(self, call: Call) -> tuple[Rule | None, Gate | None]:
        key_is_new = True
        if isinstance(call.action, Write):
            key_is_new = call.action.key not in self.keys_ever_sent
            self.keys_ever_sent.add(call.action.key)
        take = self.processor.faults.take
        rule = take(CALL_FAULTS, call.payment_id, call.kind, call.page, key_is_new)
        block = take(("block",), call.payment_id, call.kind)
        return rule, block.gate if block else None

    def _log(self, request: Request, call: Call, now: datetime, rule: Rule | None) -> None:
        self.call_times[call.kind].append(now.timestamp())
        key = call.action.key if isinstance(call.action, Write) else ""
        fault = rule.fault if rule else None
        kind, payment = call.kind, call.payment_id
        self.received.append(
            Received(**vars(request), kind=kind, at=now, key=key, payment_id=payment, fault=fault)
        )

    def _refuse(
        self, call: Call, status: int, code: str = "", retry_after: float | None = None
    ) -> Response:
        response = self.dialect.error(Refusal(status, code), call)
        if retry_after is not None:
            response.headers["Retry-After"] = str(math.ceil(retry_after))
        return response

    def _run(self, call: Call) -> Response:
        try:
            if not isinstance(write := call.action, Write):
                return write()
            if stored := self._stored(write.key):
                if stored.result is None:
                    raise Refusal(*self.dialect.key_in_use)
                return write.replay(stored.result, stored.fingerprint == write.fingerprint)
            result = write.run()
            self._store(write, result)
            return result.response
        except Refusal as refusal:
            return self.dialect.error(refusal, call)

    def _run_with(self, rule: Rule, call: Call) -> Response:
        match rule.fault:
            case "lost_request":
                return NO_REPLY
            case "delayed_request":
                self.processor.delayed.add(lambda: self._run(call), rule.seconds)
                return NO_REPLY
            case "refuse":
                return self._refuse(call, rule.status or 400, rule.code, rule.retry_after)
            case "failing_lookup":
                return self._refuse(call, rule.status or 500, rule.code, rule.retry_after)
            case "already_refunded":
                return self._refuse(call, *self.dialect.already_refunded)
            case "still_running":
                self._start_without_finishing(rule, call, None)
                return NO_REPLY
            case "cached_500" | "cached_500_then_refund":
                failure = self._refuse(call, 500)
                self._start_without_finishing(rule, call, Result(failure))
                return failure
        response = self._run(call)
        self.withheld.append(response.body)
        if rule.fault == "error_after_refund":
            return self._refuse(call, rule.status or 500, rule.code)
        if rule.fault == "html_body":
            return Response(200, HTML, content_type="text/html")
        return replace(response, delivery=SPOILED_DELIVERIES[rule.fault])

    def _start_without_finishing(self, rule: Rule, call: Call, meanwhile: Result | None) -> None:
        write = call.action
        if not isinstance(write, Write) or self._stored(write.key):
            return  # A key that has an answer starts no second piece of work.
        stored = self._store(write, meanwhile)

        def finish() -> None:
            try:
                result = write.run()
            except Refusal:
                if meanwhile is None:
                    self.keys.pop(write.key, None)
                return
            if meanwhile is None or not self.dialect.keeps_500:
                stored.result = result

        if rule.fault != "cached_500":
            self.processor.delayed.add(finish, rule.seconds)

    def _stored(self, key: str) -> StoredKey | None:
        stored = None if self.ignores_keys else self.keys.get(key)
        if stored and self.processor.now() - stored.first_seen < self.dialect.key_retention:
            return stored
        return None

    def _store(self, write: Write, result: Result | None) -> StoredKey:
        stored = StoredKey(self.processor.now(), write.fingerprint, result)
        if write.key:
            self.keys[write.key] = stored
        return stored
