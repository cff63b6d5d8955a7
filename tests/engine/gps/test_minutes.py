import numpy as np
import pandas as pd
import pytest

from tests.engine.inputs import Read, drive, east

ORDERS = {
    "oldest first": lambda rows: rows,
    "newest first": lambda rows: rows[::-1],
    "minutes sorted newest first": lambda rows: rows.sort_values(
        "time", ascending=False, kind="stable"
    ),
}


def cut(fixes):
    return fixes.assign(time=fixes["time"].dt.floor("min"))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("fields", [{}, {"trip": 1}])
def test_times_cut_to_the_minute_are_restored(order, fields):
    fixes = drive(east(40, step=-50), after_s=35, step_s=5, **fields)
    read = Read(ORDERS[order](cut(fixes)))
    pd.testing.assert_frame_equal(read.used, Read(fixes).used)
    assert "no seconds" in read.found["Spacing of fixes"]


def test_shuffled_rows_give_no_order_within_a_minute():
    fixes = cut(drive(east(60, step=20), step_s=5)).sample(frac=1, random_state=0)
    assert Read(fixes).sizes == [5]


def test_repeats_among_fixes_a_minute_apart_stay_repeats():
    fixes = drive(east(9, step=500), step_s=60)
    assert np.diff(Read(fixes.loc[fixes.index.repeat(2)]).used["time_s"]).tolist() == [60] * 8
