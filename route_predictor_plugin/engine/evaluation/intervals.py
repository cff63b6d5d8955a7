"""Bootstrap intervals that allow for drivers repeating themselves."""

import numpy as np
import pandas as pd

from ..core.arrays import Floats

MIN_DRIVERS = 20  #: Resampling fewer drivers than this gives intervals that are too narrow.
_DRAWS = 2000


class Bootstrap:
    """Resamples whole drivers; or trips, where the drivers are unknown or too few.

    Every measure is resampled with the same draws, so differences between models are paired.
    """

    def __init__(self, trips: pd.DataFrame) -> None:
        self.is_by_driver = trips["driver"].nunique() >= MIN_DRIVERS
        is_known = (trips["driver"] != "") & self.is_by_driver
        units = ("driver " + trips["driver"]).where(is_known, "trip " + trips["trip"])
        self._unit, names = pd.factorize(units)
        uniform = np.full(len(names), 1 / len(names))
        #: Draws × units: how often each driver, or trip, is in each resample.
        self._draws = (
            np.random.default_rng(0).multinomial(len(names), uniform, _DRAWS).astype(float)
        )
        self._sizes = self._draws @ np.bincount(self._unit)

    def interval(self, values: Floats) -> tuple[float, float]:
        """The 95% interval for the mean of one value per trip."""
        means = self._draws @ np.bincount(self._unit, values) / self._sizes
        low, high = np.quantile(means, [0.025, 0.975])
        return float(low), float(high)
