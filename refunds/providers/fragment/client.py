"""An account's settings and its signed-in GraphQL calls, for both payments and the ledger."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import orjson
from pydantic import Field, SecretStr, field_validator

from refunds.config.account import AccountSettings
from refunds.config.fields import Label, Url
from refunds.domain.evidence import Outcome
from refunds.providers.base import Adapter, NotFound, RefundRequest
from refunds.providers.fragment import webhooks
from refunds.providers.http import Answer
from refunds.providers.oauth import OAuthClient, OAuthSettings
from refunds.providers.wire import Id, Unreadable, Wire, Word

_HEADERS = {"Content-Type": "application/json"}
# The codes are not documented, so any that could mean "this key is taken" counts as such.
_ABOUT_THE_KEY = re.compile(r"(^|[^a-z])ik|idempoten|conflict|409", re.IGNORECASE)


def _encode(query: str, **variables: Any) -> bytes:
    return orjson.dumps({"query": query, "variables": variables}, option=orjson.OPT_SORT_KEYS)


class _Message(Wire):
    message: str = ""


class _Envelope(Wire):
    data: dict[str, Any] | None = None
    errors: list[_Message] | None = None

    @property
    def message(self) -> str:
        return self.errors[0].message if self.errors else ""

    def lacks(self, field: str) -> bool:
        """Fragment says so with an error that has no code, or else with a plain null."""
        data = self.data or {}
        if data.get(field) is not None:
            return False
        if self.errors:
            return all("Didn't find" in error.message for error in self.errors)
        return field in data


class _Typed(Wire):
    typename: Id = Field(alias="__typename")


class _Error(Wire):
    code: Word
    message: str
    retryable: bool


class Judgement(NamedTuple):
    outcome: Outcome
    code: str = ""
    message: str = ""
    result: Any = None


def judge_mutation(answer: Answer, *, field: str, success: str) -> Judgement:
    """HTTP 200 is not success: Fragment's errors are members of the mutation's union."""
    envelope = _Envelope.read_if_valid(answer.content)
    message = envelope.message if envelope else ""
    if answer.status in (401, 403, 429):
        return Judgement(Outcome.NOT_SENT, message=message)
    if envelope is None or answer.status not in (200, 400):
        return Judgement(Outcome.UNKNOWN, message=message)
    # GraphQL leaves `data` out only if execution never began. `data: null` is another matter.
    if envelope.errors and "data" not in envelope.model_fields_set:
        return Judgement(Outcome.NOT_SENT, message=message)
    result = (envelope.data or {}).get(field)
    if result is None or answer.status != 200:
        return Judgement(Outcome.UNKNOWN, message=message)
    typename = _Typed.read(result).typename
    if typename == success:
        return Judgement(Outcome.MADE, result=result)
    error = _Error.read(result)
    key_is_taken = _ABOUT_THE_KEY.search(error.code)
    refused = typename == "BadRequestError" and not error.retryable and not key_is_taken
    return Judgement(Outcome.REFUSED if refused else Outcome.UNKNOWN, error.code, error.message)


class FragmentSettings(OAuthSettings):
    auth_url: Url
    scope: Label
    ledger: Label

    @field_validator("webhook_secret")
    @classmethod
    def _is_base64(cls, secrets: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        try:
            if all(webhooks.decode_secret(secret.get_secret_value()) for secret in secrets):
                return secrets
        except ValueError:
            pass
        raise ValueError("must be whsec_ followed by base64")


class FragmentClient(Adapter):
    settings: FragmentSettings
    settings_class = FragmentSettings
    request_id_header = "x-request-id"

    def __init__(self, settings: AccountSettings, *, pace: Callable[[], None]) -> None:
        super().__init__(settings, pace=pace)
        form = {
            "scope": self.settings.scope,
            "client_id": self.settings.client_id.get_secret_value(),
        }
        self.oauth = OAuthClient(self.http, self.settings, url=self.settings.auth_url, **form)
        self.ledger_match = {"ik": self.settings.ledger}

    def _post(self, request: RefundRequest, seconds_left: Callable[[], float]) -> Answer:
        return self.oauth.write(request, seconds_left)

    def mutation(self, document: str, **variables: Any) -> RefundRequest:
        body = _encode(document, **variables).decode()
        return RefundRequest(url=self.settings.base_url, headers=dict(_HEADERS), body=body)

    def query(self, query: str, field: str, **variables: Any) -> tuple[Any, str]:
        """One field and the request's id. Raises NotFound if Fragment has no such thing."""
        body = _encode(query, **variables)
        answer = self.oauth.read(self.settings.base_url, _HEADERS, body)
        envelope = _Envelope.read_if_valid(answer.content)
        if envelope and envelope.lacks(field) and answer.status in (200, 400, 404):
            raise NotFound(f"Fragment shows no {field} with this key.", answer=answer)
        if answer.status != 200 or (envelope and envelope.errors):
            raise self.read_failed(answer, message=envelope.message if envelope else "")
        if envelope is None or envelope.data is None or field not in envelope.data:
            raise Unreadable("it holds no GraphQL data")
        return envelope.data[field], self.request_id(answer)
