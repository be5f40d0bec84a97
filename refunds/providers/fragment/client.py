"""An account's settings and its signed-in GraphQL calls, for both payments and the ledger."""

from collections.abc import Callable
from typing import Any

from pydantic import SecretStr, field_validator

from refunds.config.account import AccountSettings
from refunds.config.fields import Label, Url
from refunds.providers.base import Adapter, RefundRequest
from refunds.providers.fragment import graphql, webhooks
from refunds.providers.http import Answer, CallFailed
from refunds.providers.oauth import OAuthClient, OAuthSettings
from refunds.providers.wire import Unreadable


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

    def query(self, query: str, field: str, **variables: Any) -> tuple[Any, str]:
        """One field and the request's id. Null is a failed lookup, and never a miss."""
        body = graphql.encode(query, **variables)
        answer = self.oauth.read(self.settings.base_url, graphql.HEADERS, body)
        envelope = graphql.Envelope.read_if_valid(answer.content)
        if answer.status != 200 or (envelope and envelope.errors):
            raise self.read_failed(answer, message=envelope.message if envelope else "")
        if envelope is None or envelope.data is None:
            raise Unreadable("it holds no GraphQL data")
        if envelope.data.get(field) is None:
            detail = f"Fragment shows no {field} with this key."
            is_missing = field == "payment" and field in envelope.data
            raise CallFailed(detail, answer=answer, no_such_payment=is_missing)
        return envelope.data[field], self.request_id(answer)
