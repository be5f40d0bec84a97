"""The control object's methods over HTTP, for a simulator in a process of its own."""

import base64
import dataclasses
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime
from functools import partial
from types import SimpleNamespace
from typing import Any, cast

import httpx

from refunds.simulator.books import Refund
from refunds.simulator.control import Provider
from refunds.simulator.dialects.base import LedgerEntry, NotSupported, Webhook
from refunds.simulator.gateway import Received
from refunds.simulator.wire import Request, Response, json_response

# A gate is shared between threads, so it cannot cross to another process.
METHODS = frozenset(name for name in dir(Provider) if name[0] != "_") - {"block_next_send"}
_RECORDS = {each.__name__: each for each in (Refund, LedgerEntry, Webhook, Received)}


def _encode(value: Any) -> dict[str, Any]:
    if isinstance(value, date):
        return {"$": "datetime" if isinstance(value, datetime) else "date", "v": value.isoformat()}
    if isinstance(value, bytes):
        return {"$": "bytes", "v": base64.b64encode(value).decode()}
    fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return {"$": type(value).__name__, "v": fields}


def _decode(value: dict[str, Any]) -> Any:
    match value:
        case {"$": "datetime", "v": text}:
            return datetime.fromisoformat(text)
        case {"$": "date", "v": text}:
            return date.fromisoformat(text)
        case {"$": "bytes", "v": text}:
            return base64.b64decode(text)
        case {"$": "Refund", "v": fields}:
            return Refund(**{**fields, "position": tuple(fields["position"])})
        case {"$": str(name), "v": fields} if name in _RECORDS:
            return _RECORDS[name](**fields)
    return value


def answer_control_call(provider: Callable[[str, str], Provider], request: Request) -> Response:
    """POST /PROVIDER/ACCOUNT/METHOD, with {"args": [...], "kwargs": {...}}."""
    parts = request.path.split("/")[1:]
    if request.method != "POST" or len(parts) != 3 or parts[2] not in METHODS:
        return json_response(404, {"error": "Use POST /PROVIDER/ACCOUNT/METHOD."})
    if "origin" in request.headers:  # Browsers send it with every POST.
        return json_response(403, {"error": "A web page may not control the simulator."})
    try:
        given = dict(json.loads(request.body or b"{}", object_hook=_decode))
        method = getattr(provider(parts[0], parts[1]), parts[2])
        result = method(*given.get("args", ()), **given.get("kwargs", {}))
    except (ValueError, TypeError) as error:
        return json_response(501 if isinstance(error, NotSupported) else 400, {"error": str(error)})
    return Response(200, json.dumps(result, default=_encode).encode())


class RemoteSimulator:
    """A client for the control API at `url`."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._client = httpx.Client(base_url=url, trust_env=False, timeout=120)

    def provider(self, name: str, account: str = "a") -> Provider:
        """Has every method of the control object but `block_next_send`."""
        path = f"/{name}/{account}"
        methods = {each: partial(self._call, f"{path}/{each}") for each in METHODS}
        return cast(Provider, SimpleNamespace(name=name, **methods))

    def close(self) -> None:
        self._client.close()

    def _call(self, path: str, /, *args: Any, **kwargs: Any) -> Any:
        content = json.dumps({"args": args, "kwargs": kwargs}, default=_encode)
        reply = self._client.post(path, content=content)
        if not reply.is_success:
            raise (NotSupported if reply.status_code == 501 else ValueError)(reply.json()["error"])
        return reply.json(object_hook=_decode)


@contextmanager
def simulator_process(*, seed: int = 0, port: int = 0) -> Iterator[RemoteSimulator]:
    """Run a simulator in a child process, which ends with this block or with this process."""
    command = [sys.executable, "-m", "refunds.simulator", f"--port={port}", f"--seed={seed}"]
    with subprocess.Popen(
        [*command, "--until-input-ends"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            if not (process.stdout and (url := process.stdout.readline().strip())):
                raise RuntimeError("The simulator's process did not start.")
            with closing(RemoteSimulator(url)) as remote:
                yield remote
        finally:
            process.terminate()
