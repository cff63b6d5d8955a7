"""Shares trips among training, validation and test."""

import numpy as np
import pandas as pd

from ...settings import SplitSettings
from ..core.arrays import Array, Floats
from ..core.errors import InputError
from .routes import SIDES

_LIMITS = (0.7, 0.8)  #: Cumulative shares: 70% train, 10% validate and the other 20% test.


def check_seed(settings: SplitSettings) -> None:
    """Refuse a seed that would be ignored."""
    if settings.split == "date" and settings.seed != SplitSettings.seed:
        raise InputError(
            "A split by date draws nothing at random, so the seed would do nothing; leave the seed"
            " out, or split by trip or by driver."
        )


def assign_sides(table: pd.DataFrame, settings: SplitSettings) -> Array:
    """The side of each row of a table with `key`, `driver` and `departure`.

    Rows with one key get one side. Split by trip or by driver, a row's side does not depend on
    the other keys in the table.
    """
    keys = table["key"].to_numpy(object)
    if settings.split == "date":
        rank = _rank_by_departure(table["departure"].groupby(keys).transform("min"), keys)
    elif settings.split == "driver":
        drivers = _first_driver(table["driver"].to_numpy(object), keys)
        rank = hash_to_unit_interval(np.where(drivers == "", keys, drivers), settings.seed)
    else:
        rank = hash_to_unit_interval(keys, settings.seed)
    return np.array(SIDES, object)[np.digitize(rank, _LIMITS)]


def hash_to_unit_interval(names: Array, seed: int) -> Floats:
    """A number from 0 to 1 for each name, the same on every machine."""
    hashes = pd.util.hash_array(names, hash_key=f"{seed:016d}", categorize=False)
    return (hashes >> np.uint64(11)) / 2.0**53


def _rank_by_departure(departure: pd.Series, keys: Array) -> Floats:
    """For each row, the share of the keys that departed earlier; 0 (training) with no date."""
    dates = np.sort(departure[~pd.Index(keys).duplicated()].dropna().to_numpy())
    if len(keys) and not len(dates):
        raise InputError("The trips have no dates to split by; split by trip or by driver.")
    earlier = np.searchsorted(dates, departure.to_numpy()) / max(len(dates), 1)
    return np.where(departure.isna(), 0.0, earlier)


def _first_driver(drivers: Array, keys: Array) -> Array:
    """For each row, the alphabetically first driver among the rows with its key."""
    codes, names = pd.factorize(drivers, sort=True)
    if list(names) == [""]:
        raise InputError("The trips have no drivers to split by; name the field, or split by trip.")
    return names[pd.Series(codes).groupby(keys).transform("min").to_numpy()]
