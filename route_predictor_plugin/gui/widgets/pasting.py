"""A table of the dock as text to paste into a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence

#: A figure as the dock writes it. Brackets mean that it is thin; a spreadsheet would read a minus.
_FIGURE = re.compile(r"\(?(?:[+±]|(−))?(\d[\d\s.,'’]*%?)\)?")
_FORMULA_STARTS = ("=", "+", "-", "@")


def as_tab_separated(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column has names. The second lines of a column's figures get their own column."""
    names, *figures = zip(headers, *rows, strict=True)
    columns = [[_as_text(name) for name in names]]
    for cells in figures:
        upper, _, lower = zip(*(cell.partition("\n") for cell in cells), strict=True)
        columns += [[_as_figure(each) for each in part] for part in (upper, lower) if any(part)]
    text = io.StringIO()
    csv.writer(text, csv.excel_tab, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue()


def _as_figure(cell: str) -> str:
    if found := _FIGURE.fullmatch(cell):
        return f"-{found[2]}" if found[1] else found[2]
    return _as_text(cell)


def _as_text(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell
