"""How a period is written: dates, days of the week and hours. The engine and the dock share it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
WEEKDAYS, WEEKEND = frozenset(range(5)), frozenset({5, 6})
EVERY_DAY = WEEKDAYS | WEEKEND
DAY_MINUTES = 24 * 60
EXAMPLE = "2024-03-04..2024-03-15 weekdays 07:00-10:00"

_ONE_DAY = timedelta(days=1)
_MOST_CHARACTERS = 2000
_DATE_FORMATS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)

# These patterns are for text in lower case.
_TO = r"\s*(?:\.{2,3}|[-–—…]|to\b|until\b|through\b)\s*"
_MONTH = rf"(?:{'|'.join(month[:3] for month in _MONTHS)})[a-z]*"
_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d{4}-[01]\d(?![-/:]\d\d?\b)"
    rf"|(?:\d\d? )?{_MONTH} (?:\d\d?,? )?\d{{4}})(?!\d)"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d)?"
_TIME = r"(\d\d?)(?:[:.h]?(\d\d)(?::00)?|h)?(?!\d)\s*([ap]m)?"
_DAY = rf"(?:{'|'.join(name[:3].lower() for name in DAY_NAMES)})[a-z]*"
_SPAN = re.compile(rf"({_DATE})[t ]({_CLOCK})(?:{_TO}|/)({_DATE})[t ]({_CLOCK})")
_DATES = re.compile(rf"({_DATE})(?:(?:{_TO}|/)({_DATE}))?")
_DATES_FROM = re.compile(rf"(?:since|from) ({_DATE})(?!{_TO})|({_DATE})\.\.(?=\s|$)(?!\s*{_DATE})")
_DATES_UNTIL = re.compile(rf"(?:until |\.\.)({_DATE})")
#: As in 7-10 March 2024; or two years, unless the first is on a whole or half hour, as 2000-2030.
_DATES_OR_HOURS = re.compile(rf"\d\d?{_TO}\d\d? {_MONTH}|(?:19|20)(?![03]0)\d\d{_TO}20\d\d")
_HOURS = re.compile(rf"t?{_TIME}{_TO}{_TIME}")
_KIND_OF_DAY = re.compile(r"(week ?days?|work(?:ing)? ?days?)\b|week-?ends?\b")
_DAYS = re.compile(rf"({_DAY})(?:{_TO}({_DAY}))?")
_FILLER = re.compile(
    r"[\s,;&+]+|(?:and|on|in|at|from|since|(?:all|any|every)(?: ?(?:day|time|trip)s?)?)\b"
)


class PeriodTextError(ValueError):
    """The text is no period, or has more than one reading."""


@dataclass(frozen=True)
class PeriodParts:
    """A moment is in the period if it is in one of the dates, one of the days and one of the hours.

    Every range includes its start and not its end. No dates means any date, and likewise for hours.
    """

    dates: tuple[tuple[datetime, datetime], ...] = ()
    days: frozenset[int] = EVERY_DAY  #: Monday is 0.
    #: Minutes from midnight. Hours that run into the next day end above `DAY_MINUTES`.
    hours: tuple[tuple[int, int], ...] = ()

    @property
    def text(self) -> str:
        """The period as `parse_period` reads it back; "" for all time."""
        dates = ", ".join(_dates_text(start, end) for start, end in self.dates)
        hours = ", ".join(f"{clock_text(start)}-{clock_text(end)}" for start, end in self.hours)
        return " ".join(filter(None, (dates, _days_text(self.days), hours)))


def clock_text(minutes: int) -> str:
    hour, minute = divmod(minutes - DAY_MINUTES if minutes > DAY_MINUTES else minutes, 60)
    return f"{hour:02}:{minute:02}"


def parse_period(text: str) -> PeriodParts:
    """Read dates, days and hours, in any order. Several of one kind add up."""
    if len(text) > _MOST_CHARACTERS:
        raise PeriodTextError(f"The period is over {_MOST_CHARACTERS:,} characters; shorten it.")
    rest = " ".join(text.lower().split())
    terms: list[PeriodParts] = []
    while rest:
        term, length = _first_term(rest)
        if term is not None:
            terms.append(term)
        rest = rest[length:]
    kinds = [kind for kind, _ in groupby((bool(x.dates), bool(x.hours)) for x in terms)]
    if len(kinds) > len(set(kinds)):
        raise PeriodTextError(
            "A period has the same hours on all of its days and dates; list its dates together, its"
            " days together and its hours together, or ask about each period in turn."
        )
    dates = tuple(each for term in terms for each in term.dates)
    if {datetime.min, datetime.max} <= {moment for each in dates for moment in each}:
        raise PeriodTextError("The dates are open at both ends; write 2024-03-04..2024-03-15.")
    return PeriodParts(
        dates,
        frozenset(day for term in terms for day in term.days) or EVERY_DAY,
        tuple(each for term in terms for each in term.hours),
    )


def _first_term(text: str) -> tuple[PeriodParts | None, int]:
    """The dates, the days or the hours that the text starts with, and their length in it.

    The other two kinds are empty. A word such as "and" gives None.
    """
    dates: tuple[datetime, datetime]
    if found := _SPAN.match(text):
        dates = _moment(found[1], found[2]), _moment(found[3], found[4])
    elif found := _DATES_FROM.match(text):
        dates = _date_range(found[1] or found[2])[0], datetime.max
    elif found := _DATES_UNTIL.match(text):
        dates = datetime.min, _date_range(found[1])[1]
    elif found := _DATES.match(text):
        dates = _date_range(found[1])[0], _date_range(found[2] or found[1])[1]
    elif found := _DATES_OR_HOURS.match(text):
        raise PeriodTextError(
            f"'{found[0]}' could be dates or hours; write 2024-03-04..2024-03-15 or 07:00-10:00."
        )
    elif found := _HOURS.match(text):
        return PeriodParts(days=frozenset(), hours=(_hours(found),)), found.end()
    elif found := _KIND_OF_DAY.match(text):
        return PeriodParts(days=WEEKDAYS if found[1] else WEEKEND), found.end()
    elif found := _DAYS.match(text):
        first, last = _day(found[1]), _day(found[2] or found[1])
        days = frozenset((first + step) % 7 for step in range((last - first) % 7 + 1))
        return PeriodParts(days=days), found.end()
    elif found := _FILLER.match(text):
        return None, found.end()
    else:
        raise _unreadable(text)
    if dates[0] >= dates[1]:
        raise PeriodTextError(f"'{found[0]}' ends before it starts; give the earlier date first.")
    return PeriodParts(dates=(dates,), days=frozenset()), found.end()


def _unreadable(rest: str) -> PeriodTextError:
    word = rest.split()[0][:40]
    if re.fullmatch(rf"t?{_TIME},?", word) and not re.fullmatch(r"(19|20)\d\d", word):
        return PeriodTextError(
            f"'{word}' in the period has no end; write hours as 07:00-10:00, and dates as"
            " 2024-03-18."
        )
    return PeriodTextError(
        f"'{word}' is no date, day or range of hours; write a period as {EXAMPLE}."
    )


def _day(word: str) -> int:
    for day, name in enumerate(DAY_NAMES):
        if f"{name.lower()}s".startswith(word):
            return day
    raise _unreadable(word)


def _date_range(text: str) -> tuple[datetime, datetime]:
    """The start and the end of a day, or of a month."""
    numbers = re.findall(r"\d+", text)
    if name := re.search("[a-z]+", text):
        months = [str(n + 1) for n, month in enumerate(_MONTHS) if month.startswith(name[0])]
        numbers = [numbers[-1], *(months or ["0"]), *numbers[:-1]]
    is_month = len(numbers) == 2
    dashed = "-".join([*numbers, "1"] if is_month else numbers)
    readings = {}
    for form in _DATE_FORMATS:
        with suppress(ValueError, OverflowError):
            start = datetime.strptime(dashed, form)
            readings[start] = (
                (start + 31 * _ONE_DAY).replace(day=1) if is_month else start + _ONE_DAY
            )
    if not readings:
        raise PeriodTextError(f"There is no date '{text}'; write one as 2024-03-18.")
    if len(readings) > 1:
        choices = " or ".join(each.date().isoformat() for each in readings)
        raise PeriodTextError(f"'{text}' has the day or the month first; write it as {choices}.")
    return readings.popitem()


def _moment(date: str, clock: str) -> datetime:
    hour, minute, second = map(int, f"{clock}:0".split(":")[:3])
    minutes = _minutes(clock, hour, minute, None)
    return _date_range(date)[0] + timedelta(minutes=minutes, seconds=second)


def _minutes(text: str, hour: int, minute: int, half_day: str | None) -> int:
    if minute > 59 or 60 * hour + minute > DAY_MINUTES or (half_day and not 1 <= hour <= 12):
        raise PeriodTextError(f"'{text}' has a time that no clock shows; write it as 07:00-10:00.")
    if half_day:
        hour = hour % 12 + (12 if half_day == "pm" else 0)
    return 60 * hour + minute


def _hours(found: re.Match[str]) -> tuple[int, int]:
    text = found[0].strip()
    start = _minutes(text, int(found[1]), int(found[2] or 0), found[3]) % DAY_MINUTES
    end = _minutes(text, int(found[4]), int(found[5] or 0), found[6])
    noon = DAY_MINUTES // 2
    if found[6] == "pm" and not found[3] and start + noon < end:  # As in 4-7pm.
        start += noon
    if start == end:
        raise PeriodTextError(f"The hours '{text}' end as they start; give a later end.")
    # 9-5 may be a working day, or last until the next morning. 09:00-05:00 is on a 24-hour clock.
    is_clock_known = found[6] or re.search(r"(?<![:.h\d])(0\d|\d\d[:.h]?\d\d)$", text)
    if 0 < end < start < noon + 60 and not is_clock_known:
        short, long = (f"{clock_text(start)}-{clock_text(each)}" for each in (end + noon, end))
        raise PeriodTextError(f"The hours '{text}' have two readings; write {short} or {long}.")
    return start, end if end > start else end + DAY_MINUTES


def _dates_text(start: datetime, end: datetime) -> str:
    if end == datetime.max:
        return f"since {start.date()}"
    if start.time() != datetime.min.time() or end.time() != datetime.min.time():
        return "..".join(each.isoformat().removesuffix(":00") for each in (start, end))
    first, last = start.date(), (end - _ONE_DAY).date()
    if start == datetime.min:
        return f"until {last}"
    return str(first) if first == last else f"{first}..{last}"


def _days_text(days: frozenset[int]) -> str:
    named = {EVERY_DAY: "", WEEKDAYS: "weekdays", WEEKEND: "weekend"}
    return named.get(days, ",".join(DAY_NAMES[day][:3] for day in sorted(days)))
