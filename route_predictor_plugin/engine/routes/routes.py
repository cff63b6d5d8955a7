"""Routes: the roads that each trip took, with who drove them and when."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.arrays import Floats, Ints, Ragged
from ..roads.network import Network

SIDES = ("train", "validation", "test")
TRAIN = SIDES.index("train")  #: The value of `Journeys.side` for a training journey.


@dataclass(frozen=True, eq=False)
class Routes:
    """Connected, non-empty routes. A trip that broke has one route for each part.

    The table has one row per route, numbered from 0, with at least these columns:

    - `trip`, `driver` ("" if unknown) and `split` (one of `SIDES`), as text; `part`, from 0;
    - `departure`: the city's clock time at the route's start (datetime64[s]), NaT if unknown;
    - `duration_s`: NaN if unknown;
    - `start_m`, `end_m`: where it starts on its first road, and ends on its last;
    - `cut_start`, `cut_end`: true where the trip went on, so the route's end is not the trip's;
    - `poor`: true for a match too poor to learn from or to score against.
    """

    roads: Ragged  #: int32
    #: For each road of each route, the seconds from departure until it was entered (float32):
    #: 0 for the first; NaN if the trip has no times, or its fixes were frozen or missing there.
    entered_s: Floats
    table: pd.DataFrame

    @classmethod
    def concatenate(cls, parts: Sequence["Routes"]) -> "Routes":
        return cls(
            Ragged.concatenate([part.roads for part in parts]),
            np.concatenate([part.entered_s for part in parts]),
            pd.concat([part.table for part in parts], ignore_index=True),
        )

    def __len__(self) -> int:
        return self.roads.rows

    def take(self, rows: Ints) -> "Routes":
        table = self.table.iloc[rows].reset_index(drop=True)
        return Routes(self.roads.take(rows), self.entered_s[self.roads.positions(rows)], table)

    def sample(self, most: int) -> "Routes":
        """All the routes, or as many as asked for, drawn with a fixed seed."""
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), most, replace=False)))

    @property
    def ends_m(self) -> tuple[Floats, Floats]:
        """Where each route starts on its first road, and where it ends on its last."""
        return self.table["start_m"].to_numpy(), self.table["end_m"].to_numpy()

    def length_m(self, network: Network) -> Floats:
        return network.length_along(self.roads, *self.ends_m)
