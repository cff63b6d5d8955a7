"""Users' tables: reading a small one whole, finding its columns, and reading their cells."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrays import Floats, Ints
from ..core.errors import InputError
from .opening import open_table
from .table import GEOMETRY, Table, arrow_column, is_text, listed, try_cast

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
#: A spreadsheet writes a number of twelve digits or more with an exponent, and rounds it.
_ROUNDED_ID = r"^\d([.,]\d+)?[eE]\+0?(1[1-9]|[2-9]\d)$"
_UNIT = re.compile(r"\s*[(\[].*[)\]]\s*$")


def read_table(source: Any) -> pd.DataFrame:
    """Open any table or layer, and read it whole: see `read_rows`."""
    return read_rows(open_table(source))


def read_rows(
    table: Table,
    *,
    crs: str | None = None,
    crs_setting: str = "its CRS",
    max_rows: int | None = None,
) -> pd.DataFrame:
    """All the rows. CSV and spreadsheet cells are text: see `numbers`.

    A layer with geometry gives a GeoDataFrame. `crs` overrides the layer's own CRS.
    """
    rows = all_rows(table, table.fields, max_rows)
    frame = rows.select(table.fields).to_pandas(integer_object_nulls=True, ignore_metadata=True)
    if not table.has_geometry:
        return frame
    import geopandas

    from .geometry import crs_of, shapes_of

    geometry = geopandas.GeoSeries(shapes_of(rows[GEOMETRY]), crs=crs_of(table, crs, crs_setting))
    return geopandas.GeoDataFrame(frame, geometry=geometry)


def all_rows(table: Table, fields: Sequence[str], max_rows: int | None = None) -> pa.Table:
    """These fields and any geometry. Too many rows are refused without being read to their end."""
    _check_size(table, table.row_count or 0, max_rows)
    batches, row_count = [], 0
    for batch in table.batches(fields):
        batches.append(batch)
        row_count += len(batch)
        _check_size(table, row_count, max_rows)
    if not batches:
        raise InputError(f"{table.name} has no rows; choose a table that has some.")
    return pa.concat_tables(batches, promote_options="permissive")


def _check_size(table: Table, row_count: int, max_rows: int | None) -> None:
    if max_rows is not None and row_count > max_rows:
        raise InputError(
            f"{table.name} has more than the limit of {max_rows:,} rows; split it into smaller"
            " tables."
        )


def find_column(frame: pd.DataFrame | Iterable[str], *aliases: str) -> str | None:
    """The column named by the first alias that fits, whatever its case, spacing or unit."""
    columns: dict[str, str] = {}
    for column in frame:
        name = _UNIT.sub("", str(column)).removeprefix("ogr_")  # As GDAL names a GPX file's fields.
        columns.setdefault(_normalised(name), column)
    return next((columns[key] for key in map(_normalised, aliases) if key in columns), None)


def chosen_field(table: Table, given: str | None, *aliases: str) -> str | None:
    """The field for a setting: the one `given`, none if that is "", or by alias if it is None."""
    if given is None:
        return find_column(table.fields, *aliases)
    if not given:
        return None
    if given in table.fields:
        return given
    found = find_column(table.fields, _UNIT.sub("", given), f"column {given}")
    if found is None:
        raise InputError(
            f"{table.name} has no field '{given}'; choose among {listed(table.fields, 30)}."
        )
    return found


def _normalised(name: str) -> str:
    """Only the letters and digits, in lower case and without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def texts(column: Any) -> pa.Array:
    """Cells as trimmed text, "" for an empty one. A whole number has no decimals.

    A float too large to be exact is written with an exponent, which `coded` refuses.
    """
    column = arrow_column(column)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        whole = pc.if_else(is_whole, column, None).cast(pa.int64(), safe=False)
        column = pc.coalesce(whole.cast(pa.string()), column.cast(pa.string()))
    elif pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), ";")
    elif pa.types.is_timestamp(column.type) and column.type.tz:
        # Arrow would need a time zone database for this, and has none on Windows.
        column = pa.array(column.to_pandas().astype("string"))
    elif pa.types.is_nested(column.type):
        column = pa.array(map(str, column.to_pylist()))
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")


def coded(column: Any) -> tuple[Ints, pa.Array]:
    """Dictionary-encode a column of ids: each cell's code, and the distinct ids as text.

    `7.0` and `7` are the same id, but `007` is another. An accent is the same whether it is
    composed or not. Ids that have lost digits are refused.
    """
    column = arrow_column(column)
    is_plain = is_text(column) or pa.types.is_integer(column.type)
    raw = pc.dictionary_encode(column if is_plain else texts(column), null_encoding="encode")
    names = pc.replace_substring(texts(raw.dictionary), "\xa0", " ")
    _check_digits(names)
    # Our CSV files put an apostrophe before text that a spreadsheet would run.
    names = pc.replace_substring_regex(_composed(names), r"^(-?\d+)\.0$|^'([-=+@].*)", r"\1\2")
    tidy = pc.dictionary_encode(names)
    return tidy.indices.to_numpy()[raw.indices.to_numpy()], tidy.dictionary


def _check_digits(names: pa.Array) -> None:
    rounded = names.filter(pc.match_substring_regex(names, _ROUNDED_ID))
    if len(rounded):
        raise InputError(
            f"Ids such as '{rounded[0]}' have lost their last digits, as when a spreadsheet takes"
            " them for numbers, so different ids may look the same; use the original file, or"
            " import that column as text."
        )


def _composed(names: pa.Array) -> pa.Array:
    """Unicode's form NFC. Arrow's `utf8_normalize` decomposes, but does not compose again."""
    is_other = pc.invert(pc.string_is_ascii(names))
    others = [unicodedata.normalize("NFC", name) for name in names.filter(is_other).to_pylist()]
    return pc.replace_with_mask(names, is_other, pa.array(others, names.type)) if others else names


def ids(column: Any) -> pa.Array:
    """Each cell's id as text, normalised as in `coded`."""
    codes, names = coded(column)
    return names.take(codes)


def numbers(column: Any, *, thousands: bool = True, decimal_mark: str | None = None) -> Floats:
    """Cells as floats, NaN where there is no number. Decimal commas are read as points.

    `thousands` says that the numbers may have thousands separators. A column whose commas could
    all be of either kind, as in 1,234, is then refused, unless `decimal_mark` is "." or ",".
    """
    column = arrow_column(column)
    may_have_points_for_thousands = decimal_mark == "," and is_text(column)
    if not may_have_points_for_thousands and (floats := try_cast(column, pa.float64())) is not None:
        return _finite(floats)
    text = pc.replace_substring(pc.utf8_normalize(texts(column), "NFKC"), "−", "-")
    text = pc.replace_substring_regex(text, r"[\s'’°]", "")
    text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")  # (5) and 5- are -5.
    if decimal_mark == "," if decimal_mark else _has_decimal_commas(text, thousands):
        has_comma = pc.match_substring(text, ",")
        is_grouped = pc.match_substring_regex(text, r"^[-+]?[1-9]\d{0,2}(\.\d{3})+$")
        ungrouped = pc.replace_substring(text, ".", "")
        text = pc.if_else(pc.or_(has_comma, pc.and_(is_grouped, thousands)), ungrouped, text)
        text = pc.replace_substring(text, ",", ".")
    else:
        is_grouped = pc.match_substring_regex(text, r"^[-+]?\d+(,\d\d\d?)*,\d{3}(\.\d*)?$")
        text = pc.if_else(is_grouped, pc.replace_substring(text, ",", ""), text)
    return _finite(
        pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None).cast(pa.float64())
    )


def _finite(floats: pa.Array) -> Floats:
    values = floats.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def _has_decimal_commas(text: pa.Array, thousands: bool) -> bool:
    with_comma = text.filter(
        pc.match_substring_regex(text, r"^[-+]?[\d.]*,[\d.,]+([eE][-+]?\d+)?$")
    )
    if not len(with_comma):
        return False
    if pc.any(pc.match_substring_regex(with_comma, r",.*[.,]")).as_py():
        return False  # As in 1,234.5 or 1,234,567.
    could_be_thousands = pc.match_substring_regex(with_comma, r"^[-+]?[1-9]\d{0,2},\d{3}$")
    if thousands and pc.all(could_be_thousands).as_py():
        raise InputError(
            f"The comma in '{with_comma[0]}' could mark decimals or thousands; write the numbers"
            " with a decimal point and no thousands separator."
        )
    return True
