"""Reads a provider's report into entries, in one of the formats that its adapter lists."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, tzinfo
from typing import IO

from refunds.domain.errors import InvalidInput
from refunds.providers.registry import adapter_class, working_adapters
from refunds.providers.reports import Entry, Format
from refunds.spreadsheets.reading import Limits, Row, TableError, open_table

LIMITS = Limits(rows=5_000_000, bytes=2 * 1024**3, unpacked_bytes=2 * 1024**3)


def formats_of(provider: str) -> tuple[type[Format], ...]:
    return adapter_class(provider).report_formats


def providers_with_reports() -> list[str]:
    return [name for name, adapter in working_adapters().items() if adapter.report_formats]


def download_hints() -> dict[str, str]:
    return {
        adapter.capabilities.label: ", or ".join(hints)
        for adapter in working_adapters().values()
        if (hints := [each.download_hint for each in adapter.report_formats if each.download_hint])
    }


def require_formats(provider: str) -> None:
    if not formats_of(provider):
        message = f"The desk reads no report of the provider {provider}."
        raise InvalidInput("no_reports", message, field="account")


@contextmanager
def open_report(
    open_file: Callable[[], IO[bytes]],
    *,
    provider: str,
    zone: tzinfo,
    merchant: str = "",
    stated_period: tuple[datetime, datetime] | None = None,
) -> Iterator[Format]:
    """`open_file` gives a new handle each time. `zone` applies to times that state none."""
    require_formats(provider)
    # Other providers' layouts are tried too, so that a refusal can say whose report this is.
    own = formats_of(provider)
    others = (each for adapter in working_adapters().values() for each in adapter.report_formats)
    candidates = list(dict.fromkeys([*own, *others]))
    layouts = [format_.layout for format_ in candidates]

    def rescan() -> Iterator[Row]:
        with open_file() as again, open_table(again, *layouts, limits=LIMITS) as rows:
            yield from rows

    with open_file() as file, open_table(file, *layouts, limits=LIMITS) as table:
        format_ = candidates[layouts.index(table.layout)]
        if format_ not in own:
            raise TableError(
                f"The file's format is the {format_.label}, "
                f"and this account needs the {candidates[0].label}."
            )
        # A report is the provider's whole record, so hidden rows count and none may be left out.
        if table.hidden_sheets:
            raise TableError(
                f"The hidden sheet {table.hidden_sheets[0]!r} holds rows of a report too. "
                "Put all rows on one sheet, or delete that sheet."
            )
        yield format_(
            table, zone=zone, merchant=merchant, rescan=rescan, stated_period=stated_period
        )


def entries(report: Format) -> Iterator[Entry]:
    """Raises at the first bad line, so nothing may be kept until this has run to its end."""
    for row in report.table:
        try:
            entry = report.read(row)
        except InvalidInput as error:
            if row.looks_cut_off:
                raise _cut_off(row) from None
            if isinstance(error, TableError):
                raise
            raise row.error(error.message) from None
        if entry is None:
            continue
        if row.looks_cut_off:
            raise _cut_off(row)
        yield entry
    report.check_end()


def _cut_off(row: Row) -> TableError:
    return row.error(
        "The file looks cut off in the middle of this row. Download it again or, "
        "if the row is whole, give it every cell and end it with a line break."
    )
