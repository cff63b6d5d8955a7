import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.routes.split import assign_sides
from route_predictor_plugin.settings import SplitSettings


@pytest.fixture
def trips():
    number = np.arange(10_000)
    departure = np.datetime64("2024-01-01", "s") + 600 * number
    columns = {"key": (number // 2).astype(str), "driver": (number // 10).astype(str)}
    return pd.DataFrame(columns | {"departure": departure})


@pytest.mark.parametrize("split", ["trip", "date", "driver"])
def test_sides_have_their_shares_keep_keys_whole_and_ignore_row_order(trips, split):
    settings = SplitSettings(split=split)
    trips["side"] = assign_sides(trips, settings)
    shares = trips["side"].value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"train": 0.7, "validation": 0.1, "test": 0.2}, abs=0.04)
    assert trips.groupby("driver" if split == "driver" else "key")["side"].nunique().max() == 1
    shuffled = trips.sample(frac=1, random_state=0)
    assert (assign_sides(shuffled, settings) == shuffled["side"]).all()


def test_a_side_depends_on_the_seed_and_not_on_other_trips(trips):
    sides = assign_sides(trips, SplitSettings())
    assert (assign_sides(trips[:100], SplitSettings()) == sides[:100]).all()
    assert (assign_sides(trips, SplitSettings(seed=1)) != sides).mean() > 0.3


def test_the_latest_dates_are_held_out(trips):
    departures = trips["departure"].groupby(assign_sides(trips, SplitSettings(split="date")))
    assert departures.max()["train"] < departures.min()["validation"]
    assert departures.max()["validation"] < departures.min()["test"]


@pytest.mark.parametrize("split", ["date", "driver"])
def test_splitting_by_what_the_trips_lack_is_refused(trips, split):
    with pytest.raises(InputError, match=f"no {split}s"):
        assign_sides(trips.assign(driver="", departure=pd.NaT), SplitSettings(split=split))
