"""Builds Arrow columns from attributes and text, with no Python object for each row."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrays import Ragged


def attributes(table: pd.DataFrame) -> pa.Table:
    """Convert a batch's table to Arrow. NaN becomes null."""
    return pa.table([_column(column) for _, column in table.items()], list(table.columns))


def _column(values: pd.Series) -> pa.Array:
    """All text gets the type `string`, so that every batch of a layer has the same schema."""
    column = pa.array(values, from_pandas=True)
    # A text column that is all missing in this batch has the type `null`.
    if column.type in (pa.null(), pa.large_string()) or pa.types.is_dictionary(column.type):
        return column.cast(pa.string())
    return column


def joined(*parts: pa.Array | str) -> pa.Array:
    """Concatenate text columns and constants row by row. A null part makes the row null."""
    return pc.binary_join_element_wise(*parts, "")


def by_row(text: pa.Array, rows: Ragged, separator: str = "") -> pa.Array:
    """Join the texts within each row, given one for each of `rows.values`. Empty rows are null."""
    offsets, is_empty = rows.offsets.astype(np.int32), pa.array(rows.lengths == 0)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, text, mask=is_empty), separator)
