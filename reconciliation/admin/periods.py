"""What the pages of the books share: who may read them, a choice of days, and a download."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import QueryDict, StreamingHttpResponse

from reconciliation.close.period import Period
from refunds import clock
from refunds.domain.errors import InvalidInput
from refunds.domain.roles import BACK_OFFICE
from refunds.models import Account
from refunds.spreadsheets.writing import CSV_TYPE, XLSX_TYPE, Cell, csv_chunks, xlsx_chunks

READERS = BACK_OFFICE
EARLIEST, LATEST = date(2000, 1, 1), date(2999, 12, 31)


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


def download(
    name: str,
    period: Period,
    header: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    *,
    as_workbook: bool = False,
) -> StreamingHttpResponse:
    file_name = f"{name}-{period.first_day}-to-{period.last_day}.{'xlsx' if as_workbook else 'csv'}"
    return StreamingHttpResponse(
        xlsx_chunks(header, rows, title=name) if as_workbook else csv_chunks(header, rows),
        content_type=XLSX_TYPE if as_workbook else CSV_TYPE,
        headers={"Content-Disposition": f'attachment; filename="{file_name}"'},
    )
