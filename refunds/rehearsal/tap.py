"""Sits between the desk and an adapter: it injects faults, and notes what the provider said."""

import json
import os
import signal
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from enum import Enum, auto
from pathlib import Path
from typing import Any

from refunds.domain.evidence import Outcome, Reply
from refunds.providers.base import Adapter, RefundRequest
from refunds.providers.http import Answer, CallFailed
from refunds.rehearsal import redaction


class Fault(Enum):
    LOST_REPLY = auto()
    LOST_REQUEST = auto()
    DEATH = auto()


@dataclass(frozen=True)
class Send:
    """A request that went to the provider, and its true reply."""

    request: str
    refund_id: str | None
    detail: str


class Tap:
    """Its notes are files, so that they outlast a killed process and a rolled-back database."""

    def __init__(self, folder: Path) -> None:
        self._sends, self._exchanges = folder / "sends.jsonl", folder / "exchanges.jsonl"
        self._faults: dict[str, Fault] = {}

    def inject(self, key: str, fault: Fault) -> None:
        """On the next send under this key."""
        self._faults[key] = fault

    def sends(self, key: str) -> list[Send]:
        return [Send(**each) for each in _read(self._sends) if key in each["request"]]

    def exchanges(self) -> list[dict[str, Any]]:
        return _read(self._exchanges)

    def attach(self, adapter: Adapter) -> None:
        real_send, real_call, scrub = adapter.send, adapter.http.call, adapter.http.scrub

        def send(request: RefundRequest, *, seconds_left: Callable[[], float]) -> Reply:
            text = json.dumps(asdict(request), sort_keys=True)
            fault = self._faults.pop(next((key for key in self._faults if key in text), ""), None)
            if fault is not Fault.LOST_REQUEST:
                reply = real_send(request, seconds_left=seconds_left)
                refund_id = reply.refund.id if reply.refund else None
                _append(self._sends, asdict(Send(text, refund_id, reply.detail)))
                if fault is None:
                    return reply
            if fault is Fault.DEATH:
                os.kill(os.getpid(), signal.SIGKILL)
            return Reply(outcome=Outcome.UNKNOWN, detail="The rehearsal cut the connection.")

        def call(
            method: str,
            url: str,
            headers: Mapping[str, str],
            body: bytes | None = None,
            **more: Any,
        ) -> Answer:
            sent = {"method": method, "url": scrub(url)}
            note = {
                "at": datetime.now(UTC).isoformat(),
                "request": sent | redaction.message(headers, body or b"", scrub),
            }
            try:
                answer = real_call(method, url, headers, body, **more)
            except CallFailed as failure:
                _append(self._exchanges, note | {"failure": failure.detail})
                raise
            got = redaction.message(answer.headers, answer.content, scrub)
            _append(self._exchanges, note | {"response": {"status": answer.status, **got}})
            return answer

        adapter.send = send  # type: ignore[method-assign]
        adapter.http.call = call  # type: ignore[method-assign]


def _append(path: Path, note: Mapping[str, object]) -> None:
    with path.open("ab", buffering=0) as file:  # One write, as two processes may share the file.
        file.write(json.dumps(note).encode() + b"\n")


def _read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
