from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refunds.domain.errors import InvalidInput
from refunds.spreadsheets.dates import AmbiguousDate, order_of, read_moment

at = datetime.fromisoformat


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-03-02 10:15:00", "2026-03-02T10:15"),
        ("2026/11/02 15:30:00 -0800", "2026-11-02T15:30-08:00"),
        ("2026-03-02 10:15:00 UTC", "2026-03-02T10:15Z"),
        ("02.03.2026 10:15", "2026-03-02T10:15"),
        ("3/22/26 12:05 AM", "2026-03-22T00:05"),
        ("22/03/2026 1:05:09 pm", "2026-03-22T13:05:09"),
        ("3/3/2026", "2026-03-03"),
        ("2-Mar-26", "2026-03-02"),
        ("March 2, 2026, 9:00", "2026-03-02T09:00"),
        ("46083.4270833333", "2026-03-02T10:15"),
    ],
)
def test_a_respelled_date_is_read(text, expected):
    assert read_moment(text) == at(expected)


@pytest.mark.parametrize("text", ["", "soon", "31/02/2026", "15:00.0", "0001-01-01", "#######"])
def test_what_is_no_date_is_refused(text):
    with pytest.raises(InvalidInput, match="is not a date"):
        read_moment(text)


def test_day_and_month_are_never_guessed():
    with pytest.raises(AmbiguousDate, match="2 March or 3 February"):
        read_moment("02/03/2026")


def test_other_dates_settle_the_order_only_if_they_agree():
    assert order_of(["02/03/2026", "2026-01-30", "13/03/2026"]) == "day_first"
    assert order_of(["13/03/2026", "03/13/2026"]) is None


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.datetimes(at("2000-01-01"), at("2099-01-01")), min_size=1, max_size=4),
    st.sampled_from(["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%y %H:%M", "%d %b %Y %H:%M"]),
)
def test_a_column_of_dates_is_read_rightly_or_refused(moments, spelling):
    texts = [moment.strftime(spelling) for moment in moments]
    try:
        read = [read_moment(text, order=order_of(texts)) for text in texts]
    except AmbiguousDate:
        assert all(moment.day <= 12 for moment in moments)
    else:
        assert read == [moment.replace(second=0, microsecond=0) for moment in moments]
