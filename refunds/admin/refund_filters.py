"""The filters of the list of refunds, with those that the overview links to."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from refunds import configuration
from refunds.admin.base import choice_filter
from refunds.admin.tags import STATE_LABELS
from refunds.domain.states import spoken
from refunds.models import Account
from refunds.queries import groups


class GroupFilter(admin.ListFilter):
    title = "Group"
    template = "desk/refund/filters.html"

    def __init__(self, request: HttpRequest, *args: Any) -> None:
        super().__init__(request, *args)
        self.asked = {name: request.GET.get(name, "").strip() for name in groups.NAMES}

    def has_output(self) -> bool:
        return True

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return groups.narrowed(queryset, self.asked)

    def reason_codes(self) -> list[tuple[str, str]]:
        """With the one asked for, which the config may have dropped."""
        codes = [*configuration.current().all_reason_codes, self.asked["reason_code"]]
        labels = {code: spoken(code).capitalize() for code in codes if code}
        return list((labels | {groups.NO_CODE: "No reason code"}).items())

    def from_a_link(self) -> list[tuple[str, str, str]]:
        """Name, value and label of each filter that has no control until a link sets it."""
        return [
            (name, value, groups.CHOICES.get(name, {}).get(value, f"In {value}"))
            for name in (*groups.CHOICES, "cost_currency", "currency")
            if (value := self.asked[name])
        ]


ACCOUNT_FILTER = choice_filter(
    "account", "All accounts", lambda: Account.objects.order_by("name").values_list("pk", "name")
)
STATE_FILTER = choice_filter(
    "state", "Any state", lambda: [(state, label) for state, (label, _) in STATE_LABELS.items()]
)
