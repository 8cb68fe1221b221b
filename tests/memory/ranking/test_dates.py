from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.text.words import words
from app.memory.ranking.dates import Period, periods

WEDNESDAY = date(2024, 3, 13)
modern_days = st.dates(date(1900, 1, 1), date(2099, 12, 31))
DATE_WORDS = words("in on last next this a couple of 0 7 29 31 999 2023 may feb friday day weeks month years ago today")


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("in May, 2023", "2023-05-01", "2023-05-31"),
        ("back in 2019", "2019-01-01", "2019-12-31"),
        ("2023年5月7日", "2023-05-07", "2023-05-07"),
        ("yesterday", "2024-03-12", "2024-03-12"),
        ("last night", "2024-03-12", "2024-03-12"),
        ("last week", "2024-03-04", "2024-03-10"),
        ("this past weekend", "2024-03-09", "2024-03-10"),
        ("last month", "2024-02-01", "2024-02-29"),
        ("next year", "2025-01-01", "2025-12-31"),
        ("last Wednesday", "2024-03-06", "2024-03-06"),
        ("next Friday", "2024-03-15", "2024-03-15"),
        ("three months ago", "2023-12-01", "2023-12-31"),
        ("we will go there in a couple of days", "2024-03-15", "2024-03-15"),
    ],
)
def test_a_phrase_names_its_period(text, first, last):
    assert periods(words(text), WEDNESDAY) == [Period(date.fromisoformat(first), date.fromisoformat(last))]


@pytest.mark.parametrize("text", ["You may go", "April called", "30 February 2023", "room 12", "a long day", ""])
def test_other_text_names_none(text):
    assert periods(words(text), WEDNESDAY) == []


@pytest.mark.parametrize("text", ["in June", "on June 3rd"])
def test_a_date_with_no_year_is_in_any_year(text):
    (period,) = periods(words(text), WEDNESDAY)
    assert period.any_year


@given(modern_days, st.sampled_from(["%d %B %Y", "%B %d, %Y", "%d %b. %Y", "%Y-%m-%d", "%Y-%m-%dT10:30"]))
def test_a_written_date_is_read_back(day, form):
    assert periods(words(f"We met on {day:{form}} at home"), WEDNESDAY) == [Period(day, day)]


@given(modern_days, st.integers(0, 999))
def test_days_are_counted_back_from_when_it_was_said(today, count):
    day = today - timedelta(count)
    assert periods(words(f"{count} days ago"), today) == [Period(day, day)]


@given(st.lists(st.sampled_from(DATE_WORDS)), st.dates() | st.sampled_from([date.min, date.max]))
def test_any_words_on_any_day_give_valid_periods(found, today):
    assert all(1 <= period.days <= 366 for period in periods(found, today))
