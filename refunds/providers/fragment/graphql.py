"""Fragment's GraphQL endpoint: what payments and the ledger have in common."""

import re
from typing import Any, NamedTuple

import orjson
from pydantic import Field

from refunds.domain.evidence import Outcome
from refunds.providers.base import RefundRequest
from refunds.providers.http import Answer
from refunds.providers.wire import Id, Unreadable, Wire, Word

HEADERS = {"Content-Type": "application/json"}
# The codes are not documented, so any that could mean "this key is taken" counts as such.
_ABOUT_THE_KEY = re.compile(r"(^|[^a-z])ik|idempoten|conflict|409", re.IGNORECASE)


def encode(query: str, **variables: Any) -> bytes:
    return orjson.dumps({"query": query, "variables": variables}, option=orjson.OPT_SORT_KEYS)


def stored_request(url: str, mutation: str, **variables: Any) -> RefundRequest:
    return RefundRequest(
        url=url, headers=dict(HEADERS), body=encode(mutation, **variables).decode()
    )


class _Message(Wire):
    message: str = ""


class Envelope(Wire):
    data: dict[str, Any] | None = None
    errors: list[_Message] | None = None

    @property
    def message(self) -> str:
        return self.errors[0].message if self.errors else ""


class PageInfo(Wire):
    hasNextPage: bool
    endCursor: str | None = None

    def next_after(self, after: str | None) -> str | None:
        if self.hasNextPage and self.endCursor in (None, "", after):
            raise Unreadable("the list says that it has more, but does not move on")
        return self.endCursor if self.hasNextPage else None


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
    envelope = Envelope.read_if_valid(answer.content)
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
