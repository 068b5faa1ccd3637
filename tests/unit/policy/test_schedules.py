from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fancydns.model.objects import DAYS, Schedule
from fancydns.policy.schedules import compile_schedule
from tests.lab.objects import schedule
from tests.lab.policies import moment


def make(*args, **options):
    return compile_schedule(Schedule.model_validate(schedule(*args, **options)))


# Berlin's clocks go forward on 28 March 2027 at 02:00, and back on 31 October at 03:00.
@pytest.mark.parametrize(
    ("window", "at", "is_open", "until"),
    [
        (("21:00", "07:00", "sun"), "2027-01-03T20:59:59+01:00", False, "2027-01-03T21:00+01:00"),
        (("21:00", "07:00", "sun"), "2027-01-03T21:00+01:00", True, "2027-01-04T07:00+01:00"),
        (("21:00", "07:00", "sun"), "2027-01-04T07:00+01:00", False, "2027-01-10T21:00+01:00"),
        (("21:00", "07:00", "sun"), "2027-01-03T03:00+01:00", False, "2027-01-03T21:00+01:00"),
        (("00:00", "24:00", "mon"), "2027-01-04T23:59+01:00", True, "2027-01-05T00:00+01:00"),
        (("08:00", "08:00", "mon"), "2027-01-05T07:00+01:00", True, "2027-01-05T08:00+01:00"),
        (("21:00", "07:00"), "2027-03-28T03:00+02:00", True, "2027-03-28T07:00+02:00"),
        (("02:30", "07:00"), "2027-03-28T01:00+01:00", False, "2027-03-28T03:00+02:00"),
        (("02:30", "07:00"), "2027-03-28T03:00+02:00", True, "2027-03-28T07:00+02:00"),
        (("21:00", "07:00"), "2027-10-31T06:30+01:00", True, "2027-10-31T07:00+01:00"),
        (("21:00", "02:30"), "2027-10-31T02:45+02:00", False, "2027-10-31T02:00+01:00"),
        (("21:00", "02:30"), "2027-10-31T02:00+01:00", True, "2027-10-31T02:30+01:00"),
    ],
)
def test_windows(window, at, is_open, until):
    assert make(*window).state(moment(at)) == (is_open, moment(until))


def by_the_calendar(when, start, end, days):
    clock = f"{when:%H:%M}"
    today, yesterday = (DAYS[(when - timedelta(days=back)).weekday()] in days for back in (0, 1))
    if start < end:
        return today and start <= clock < end
    return (today and clock >= start) or (yesterday and clock < end)


times = st.builds("{:02}:{:02}".format, st.integers(0, 23), st.sampled_from([0, 15, 30]))
changes = st.sampled_from(
    [("Europe/Berlin", "2027-03-28"), ("Europe/Berlin", "2027-10-31"), ("Australia/Lord_Howe", "2027-04-04")]
)


@given(times, times, st.sets(st.sampled_from(DAYS), min_size=1), changes, st.integers(-200_000, 100_000))
def test_a_state_agrees_with_the_calendar_for_as_long_as_it_says(start, end, days, change, offset):
    zone, date = change
    now = moment(f"{date}T00:00Z") + offset + 0.5
    is_open, until = make(start, end, " ".join(days), zone).state(now)
    assert until > now
    for probe in (now, until - 0.5, *range(int(now) + 1, int(until), 1800)):
        assert by_the_calendar(datetime.fromtimestamp(probe, ZoneInfo(zone)), start, end, days) == is_open
