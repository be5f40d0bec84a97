"""The forms that ask for a refund: a new one, and the replacement of one."""

from collections.abc import Sequence
from typing import Any

import orjson
from django import forms

from refunds import configuration
from refunds.admin.forms import text_area
from refunds.domain.intent import MAX_REASON_LENGTH, Intent, make_intent
from refunds.domain.states import spoken
from refunds.domain.text import MAX_NAME_LENGTH, MAX_NOTE_LENGTH
from refunds.spreadsheets.amounts import read_amount

CHOICE_PREFIX = "choice_"


class IntentForm(forms.Form):
    """What a replacement may change."""

    amount = forms.CharField(widget=forms.TextInput({"inputmode": "decimal"}))
    reason = forms.CharField(
        help_text="The approver reads this. It is kept for ever, so name no customer.",
        max_length=MAX_REASON_LENGTH,
        widget=text_area(2),
    )
    provider_options = forms.CharField(
        max_length=MAX_NOTE_LENGTH,
        help_text="Rarely needed. A JSON object, as in the API.",
        required=False,
        widget=text_area(2),
    )

    def __init__(self, *args: Any, choices: Sequence[str] = (), **kwargs: Any) -> None:
        """`choices` are the yes-or-no options that a refund of this payment must state."""
        super().__init__(*args, **kwargs)
        self.choices = choices
        for choice in choices:
            self.fields[CHOICE_PREFIX + choice] = forms.ChoiceField(
                label=f"{spoken(choice).capitalize()}?",
                choices=[("True", "Yes"), ("False", "No")],
                widget=forms.RadioSelect,
            )

    def choice_fields(self) -> list[forms.BoundField]:
        return [self[CHOICE_PREFIX + choice] for choice in self.choices]

    def clean_provider_options(self) -> dict[str, Any]:
        try:
            options = orjson.loads(self.cleaned_data["provider_options"] or "{}")
        except orjson.JSONDecodeError:
            options = None
        if not isinstance(options, dict):
            raise forms.ValidationError('Write a JSON object, such as {"name": "value"}.')
        return options

    def options(self) -> dict[str, Any]:
        chosen = {name: self.cleaned_data[CHOICE_PREFIX + name] == "True" for name in self.choices}
        return {**self.cleaned_data["provider_options"], **chosen}


def _sending_accounts() -> list[tuple[str, str]]:
    accounts = configuration.current().accounts
    names = [(name, name) for name in sorted(accounts) if accounts[name].mode != "watch"]
    return names if len(names) == 1 else [("", "Choose…"), *names]


class RequestForm(IntentForm):
    account = forms.ChoiceField(choices=_sending_accounts)
    payment = forms.CharField(label="Payment id", max_length=MAX_NAME_LENGTH)
    currency = forms.CharField(max_length=3)
    order = forms.CharField(max_length=MAX_NAME_LENGTH, required=False)
    reference = forms.CharField(max_length=MAX_NAME_LENGTH)
    customer = forms.CharField(max_length=MAX_NAME_LENGTH, required=False)
    on_behalf_of = forms.CharField(
        help_text="A colleague's user name. They cannot approve it.",
        max_length=MAX_NAME_LENGTH,
        required=False,
    )

    def intent(self) -> Intent:
        asked = self.cleaned_data
        texts = ("reference", "account", "payment", "reason", "on_behalf_of", "customer", "order")
        return make_intent(
            money=read_amount(asked["amount"], asked["currency"]),
            provider_options=self.options(),
            **{name: asked[name] for name in texts},
        )
