"""Periods as users type them."""

import pytest

from route_predictor_plugin.period_text import PeriodTextError, parse_period

READINGS = {
    "": "",
    "All trips": "",
    "2013-07-01..2013-07-02 weekdays 07:00-10:00": "2013-07-01..2013-07-02 weekdays 07:00-10:00",
    "Mon-Fri 7-10": "weekdays 07:00-10:00",
    "7 to 10 on working days": "weekdays 07:00-10:00",
    "Saturdays and Sundays": "weekend",
    "Fri–Mon": "Mon,Fri,Sat,Sun",
    "tues, thurs": "Tue,Thu",
    "22:00-02:00": "22:00-02:00",
    "22-0": "22:00-24:00",
    "12:00-10:00": "12:00-10:00",
    "1900-2030": "19:00-20:30",
    "since 2013-07-01 until 2013-07-09": "2013-07-01..2013-07-09",
    "4-7pm": "16:00-19:00",
    "11-2pm": "11:00-14:00",
    "7:30am - 12pm": "07:30-12:00",
    "0700-1000, 16h-19h30": "07:00-10:00, 16:00-19:30",
    "2013-07-01 7-10": "2013-07-01 07:00-10:00",
    "2013-07-01 - 2013-07-03": "2013-07-01..2013-07-03",
    "2013-07-01/2013-07-03": "2013-07-01..2013-07-03",
    "from 1 July 2013 to July 3, 2013": "2013-07-01..2013-07-03",
    "18/05/2008": "2008-05-18",
    "2024-02": "2024-02-01..2024-02-29",
    "December 2013": "2013-12-01..2013-12-31",
    "2013-07-01.. 7-10": "since 2013-07-01 07:00-10:00",
    "..2013-07-02 sat": "until 2013-07-02 Sat",
    "2008-05-18 07:00..2008-05-19T13:00": "2008-05-18T07:00..2008-05-19T13:00",
}
REFUSALS = {
    "01/07/2013": "2013-07-01 or 2013-01-07",
    "9-5": "09:00-17:00 or 09:00-05:00",
    "weekdays 08:00": "'08:00' in the period has no end",
    "weekdays 7-10, weekend 10-13": "the same hours on all of its days",
    "7-10 March 2024": "could be dates or hours",
    "2013-2014": "could be dates or hours",
    "since 2013-07-01, until 2013-07-09": "open at both ends",
    "7-7": "end as they start",
    "7-25": "no clock shows",
    "2013-02-30": "no date '2013-02-30'",
    "2013-07-02..2013-07-01": "ends before it starts",
    "rush hour": "'rush' is no date",
    "monsoon": "'monsoon' is no date",
    "not weekend": "'not' is no date",
    "9999-12-31": "no date",
    "7-10 " * 1000: "shorten it",
}


@pytest.mark.parametrize(("typed", "meant"), READINGS.items())
def test_a_period_is_read_as_meant_and_its_text_reads_back(typed, meant):
    assert parse_period(typed).text == meant
    assert parse_period(meant) == parse_period(typed)


@pytest.mark.parametrize(("typed", "cause"), REFUSALS.items(), ids=REFUSALS.values())
def test_a_refusal_names_its_cause(typed, cause):
    with pytest.raises(PeriodTextError, match=cause):
        parse_period(typed)
