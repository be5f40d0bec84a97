"""OAuth 2 client credentials, with one token shared by an account's threads."""

import base64
import threading
import time
from collections.abc import Callable, Mapping
from typing import Annotated
from urllib.parse import urlencode

from pydantic import Field

from refunds.config.account import AccountSettings
from refunds.config.fields import Secret
from refunds.domain.evidence import AccountFault
from refunds.providers.base import RefundRequest
from refunds.providers.http import Answer, CallFailed, Http, no_deadline
from refunds.providers.wire import Wire


class _Grant(Wire):
    access_token: Annotated[str, Field(pattern=r"^[!-~]+$", max_length=16384)]
    expires_in: Annotated[float, Field(gt=0, lt=10**9)] = 300


class OAuthSettings(AccountSettings):
    client_id: Secret
    client_secret: Secret


class OAuthClient:
    def __init__(self, http: Http, settings: OAuthSettings, *, url: str, **form: str) -> None:
        pair = ":".join(s.get_secret_value() for s in (settings.client_id, settings.client_secret))
        self._basic = base64.b64encode(pair.encode()).decode()
        http.hide(self._basic)
        self._form = urlencode({"grant_type": "client_credentials", **form}).encode()
        self._http = http
        self._url = url
        self._lock = threading.Lock()
        self._token = ""
        self._good_until = 0.0

    def write(self, request: RefundRequest, seconds_left: Callable[[], float]) -> Answer:
        """Sends once, whatever comes back."""
        token = self._current_token(seconds_left)
        return self._call(token, request.url, request.headers, request.body.encode(), seconds_left)

    def read(self, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Answer:
        """A read moves nothing, so it is asked again if a token was withdrawn before its time."""
        held = self._token
        token = self._current_token(no_deadline)
        answer = self._call(token, url, headers, body, no_deadline)
        if answer.status == 401 and token == held:
            return self._call(self._current_token(no_deadline), url, headers, body, no_deadline)
        return answer

    def _call(
        self,
        token: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        seconds_left: Callable[[], float],
    ) -> Answer:
        method = "GET" if body is None else "POST"
        headers = {**headers, "Authorization": f"Bearer {token}"}
        answer = self._http.call(method, url, headers, body, seconds_left=seconds_left)
        if answer.status == 401 and token == self._token:
            self._good_until = 0.0
        return answer

    def _current_token(self, seconds_left: Callable[[], float]) -> str:
        if time.monotonic() < self._good_until:
            return self._token
        if not self._lock.acquire(timeout=max(min(self._http.timeout, seconds_left()), 0)):
            raise CallFailed("No access token came in time, so nothing was sent.")
        try:
            if time.monotonic() >= self._good_until:
                grant = self._ask_for_token(seconds_left)
                self._http.hide_token(grant.access_token)
                self._token = grant.access_token
                self._good_until = time.monotonic() + grant.expires_in * 0.9
            return self._token
        finally:
            self._lock.release()

    def _ask_for_token(self, seconds_left: Callable[[], float]) -> _Grant:
        headers = {
            "Authorization": f"Basic {self._basic}",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        try:
            answer = self._http.call(
                "POST", self._url, headers, self._form, seconds_left=seconds_left
            )
        except CallFailed as failure:
            # Whatever became of this request, the one that needed the token has not left.
            raise CallFailed(f"The request for an access token failed. {failure.detail}") from None
        grant = _Grant.read_if_valid(answer.content) if answer.status == 200 else None
        if grant is not None:
            return grant
        if answer.status in (400, 401, 403):
            detail = f"The client id, secret or scope was refused (HTTP {answer.status})."
            raise CallFailed(detail, answer=answer, fault=AccountFault.CREDENTIALS)
        detail = f"The request for an access token gave none (HTTP {answer.status})."
        raise CallFailed(detail, answer=answer)
