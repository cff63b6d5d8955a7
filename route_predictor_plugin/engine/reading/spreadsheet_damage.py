"""Refuses times that a spreadsheet has spoiled, and that would otherwise read as other times."""

import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import InputError

#: A spreadsheet saves a cell as it shows it: 08:30:15.2 as 30:15.2, and a long number rounded.
_SHORTENED = r"^[0-5]\d:[0-5]\d[.,]\d$|^\d[.,]\d{1,5}E\+\d\d$"
_YEAR_FIRST = r"^\d{4}-(?P<month>\d\d)-(?P<day>\d\d)"
_SAMPLE_ROWS = 100


def check_not_shortened(cells: pa.Array, field: str) -> None:
    first = cells[:_SAMPLE_ROWS]
    shortened = first.filter(pc.match_substring_regex(first, _SHORTENED))
    if len(shortened) > len(first) / 2:
        raise InputError(
            f"Times such as '{shortened[0]}' in the field '{field}' have lost digits, as when a"
            " spreadsheet saves them; use the original file, or import that column as text."
        )


def check_not_swapped(cells: pa.Array, field: str) -> None:
    """For cells of which some, like 5/17/2024, can be read in one order only, and none in both.

    A spreadsheet that expects the other order leaves those as text. It turns the rest, like
    6/2/2024, into dates with the day and month swapped, which are read here as 2024-02-06.
    """
    month, day = pc.extract_regex(cells, _YEAR_FIRST).drop_null().flatten()
    if pc.any(pc.not_equal(month, day)).as_py() and pc.max(day).as_py() <= "12":
        raise InputError(
            f"The field '{field}' mixes text with dates whose day and month seem swapped, as when"
            " a spreadsheet opens another country's dates; use the original file, or import that"
            " column as text."
        )
