"""Reads a matrix of trips: a row for each origin, a column for each destination."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...settings import PairsSettings
from ..core.errors import InputError
from ..core.findings import Finding
from ..reading.columns import ids, texts
from ..reading.layout import TOTAL_WORD
from ..reading.names import ROW_NUMBER
from ..reading.table import Table, arrow_column, is_text
from .pair_counts import counts_of

_SHARED_ZONES = 0.8  #: At least this share of a matrix's zones have both a row and a column.
#: A pivot table omits zones with no trips, so its rows and columns differ more. It still counts as
#: a matrix if half of the shorter side's zones, and at least this many, are on both sides.
_FEWEST_SHARED_IN_PIVOT = 5
_TOTAL_OR_ALL = f"{TOTAL_WORD}|^all$"  #: pandas calls its totals "All".


class Matrix(NamedTuple):
    pairs: pd.DataFrame  #: The origin, destination and count of each cell above 0, row by row.
    findings: list[Finding]


def matrix_as_pairs(
    rows: pd.DataFrame, table: Table, settings: PairsSettings, max_pairs: int
) -> Matrix | None:
    """The table as pairs, if its first column and its header name the same zones; else None."""
    rows = rows.drop(columns=list(ROW_NUMBER), errors="ignore")
    if table.has_geometry or len(rows.columns) < 3:
        return None
    header = pd.Series(rows.columns[1:])
    # A header of zone numbers is read as the first data row, under names such as QGIS's field_1.
    if not table.has_header or list(rows.columns[:2]) == ["field_1", "field_2"]:
        header, rows = rows.iloc[0, 1:], rows[1:]
    origins, destinations = texts(rows.iloc[:, 0]), texts(header)
    is_row, is_column = (
        ~np.asarray(pc.match_substring_regex(zones, _TOTAL_OR_ALL))
        for zones in (origins, destinations)
    )
    origins, destinations = ids(origins.filter(is_row)), ids(destinations.filter(is_column))
    if not _are_the_same_zones(origins, destinations):
        return None
    if settings.count is not None:
        raise InputError(f"{table.name} is a matrix, whose cells are the counts; leave count out.")

    body = rows.iloc[is_row, 1:].iloc[:, is_column]
    columns = [arrow_column(body[name]) for name in body]
    if any(map(is_text, columns)):
        cells = pa.concat_arrays(list(map(texts, columns)))
        cells = pc.if_else(pc.equal(cells, "-"), "", cells)  # A dash is a cell with no trips.
    else:
        cells = pa.concat_arrays([column.cast(pa.float64()) for column in columns])
    counts = counts_of(cells, table, settings).reshape(len(destinations), len(origins)).T
    if np.isnan(counts).any():
        row, column = np.argwhere(np.isnan(counts))[0]
        raise InputError(
            f"From {origins[row]} to {destinations[column]} the matrix has"
            f" '{body.iloc[row, column]}'; give a number from 0 up."
        )
    row, column = np.nonzero(counts)
    if not 0 < len(row) <= max_pairs:
        raise InputError(
            f"{table.name} has {len(row):,} cells with trips; give a matrix with from 1 to"
            f" {max_pairs:,}."
        )
    pairs = pd.DataFrame(
        {
            "origin": origins.take(row).to_pandas(),
            "destination": destinations.take(column).to_pandas(),
            "count": counts[row, column],
        }
    )
    shape = (
        f"From {len(origins):,} rows to {len(destinations):,} columns: {counts.sum():,.10g} trips"
        f" in {len(pairs):,} cells, which are numbered row by row"
    )
    findings = [Finding("Pairs", "Matrix", shape)]
    if totals := int((~is_row).sum() + (~is_column).sum()):
        findings.append(Finding("Pairs", "Skipped rows and columns of totals", f"{totals}", True))
    return Matrix(pairs, findings)


def _are_the_same_zones(origins: pa.Array, destinations: pa.Array) -> bool:
    shared = pc.sum(pc.is_in(destinations, origins)).as_py() or 0
    if shared >= _SHARED_ZONES * max(len(origins), len(destinations), 2):
        return True
    are_distinct = all(len(each.unique()) == len(each) for each in (origins, destinations))
    fewer = min(len(origins), len(destinations))
    return are_distinct and bool(shared >= max(_FEWEST_SHARED_IN_PIVOT, fewer / 2))
