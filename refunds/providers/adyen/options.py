"""The further fields of Adyen's refund request, which go out as they were given."""

from typing import Any

from refunds.providers.base import Options
from refunds.providers.checks import Option

_REASONS = ("FRAUD", "CUSTOMER REQUEST", "RETURN", "DUPLICATE", "OTHER")
_NUMBERS = ("quantity", "amountIncludingTax", "amountExcludingTax", "taxAmount", "taxPercentage")


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_line_item(item: Any) -> bool:
    return (
        isinstance(item, dict)
        and bool(item)
        and all(type(v) is (int if name in _NUMBERS else str) for name, v in item.items())
    )


def _is_split(split: Any) -> bool:
    if not isinstance(split, dict) or not _is_text(split.get("type")):
        return False
    amount = split.get("amount")
    has_amount = isinstance(amount, dict) and type(amount.get("value")) is int
    if split["type"] == "BalanceAccount":
        return has_amount and _is_text(split.get("account")) and _is_text(split.get("reference"))
    return has_amount or "amount" not in split


OPTIONS = {
    "lineItems": Option(
        lambda items: isinstance(items, list) and items and all(map(_is_line_item, items)),
        f"a list of items, with whole numbers in {', '.join(_NUMBERS)} and text elsewhere",
    ),
    "splits": Option(
        lambda splits: isinstance(splits, list) and splits and all(map(_is_split, splits)),
        "a list of splits, each with a type. A BalanceAccount also needs account, reference "
        "and a whole amount.value",
    ),
    "store": Option(_is_text, "the store's name, as in the Customer Area"),
    "capturePspReference": Option(_is_text, "the capture's PSP reference, as text"),
    "merchantRefundReason": Option(_REASONS.__contains__, f"one of {', '.join(_REASONS)}"),
}
FOR_REASON: dict[str, Options] = {
    code: {"merchantRefundReason": reason}
    for code, reason in {
        "return": "RETURN",
        "cancellation": "CUSTOMER REQUEST",
        "duplicate_charge": "DUPLICATE",
        "fraud": "FRAUD",
        **dict.fromkeys(("goodwill", "price_adjustment", "other"), "OTHER"),
    }.items()
}
