"""What the pages of the books share: a choice of days, and the name of its download."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import QuerySet
from django.http import HttpRequest, QueryDict

from reconciliation.close.period import EARLIEST, LATEST, Period
from refunds import clock
from refunds.domain.errors import InvalidInput
from refunds.models import Account


def _day(label: str) -> forms.DateField:
    return forms.DateField(
        label=label,
        widget=forms.DateInput({"type": "date"}),
        input_formats=["%Y-%m-%d"],
        validators=[MinValueValidator(EARLIEST), MaxValueValidator(LATEST)],
    )


class PeriodForm(forms.Form):
    """This month, until other days are chosen."""

    first_day = _day("From")
    last_day = _day("To")
    account = forms.ChoiceField(required=False)

    def __init__(self, data: QueryDict) -> None:
        month = Period.month_of(clock.local_date(clock.now()))
        defaults = {"first_day": str(month.first_day), "last_day": str(month.last_day)}
        super().__init__({**defaults, **data.dict()})
        names = Account.objects.order_by("pk").values_list("pk", "pk")
        self.fields["account"] = forms.ChoiceField(choices=[("", "All"), *names], required=False)

    def clean(self) -> dict[str, Any]:
        first, last = (self.cleaned_data.get(name) for name in ("first_day", "last_day"))
        if first and last and last < first:
            self.add_error("last_day", "The last day is before the first.")
        return self.cleaned_data

    def period(self) -> Period:
        if not self.is_valid():
            name, problems = next(iter(self.errors.items()))
            raise InvalidInput("invalid", f"{self[name].label}: {problems[0]}")
        return Period(self.cleaned_data["first_day"], self.cleaned_data["last_day"])


class PeriodFilter(admin.ListFilter):
    """Keeps the rows that `matching` gives. Days that make no sense give none, and an error."""

    title = "Days"
    form_class = PeriodForm

    def __init__(self, request: HttpRequest, *args: Any) -> None:
        super().__init__(request, *args)
        self.form = self.form_class(request.GET)

    def has_output(self) -> bool:
        return True

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return self.matching() if self.form.is_valid() else queryset.none()

    def matching(self) -> QuerySet[Any]:
        raise NotImplementedError


def file_name(name: str, period: Period, kind: str = "csv") -> str:
    return f"{name}-{period.first_day}-to-{period.last_day}.{kind}"
