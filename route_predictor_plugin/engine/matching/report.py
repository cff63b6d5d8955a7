"""Accounts for every fix and trip: read = used + dropped, by reason."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...settings import MatchSettings
from ..core.arrays import Ints, Ragged
from ..core.errors import InputError
from ..core.findings import Finding
from ..gps.trips import Fate
from ..roads.reading import describe_counts
from .estimates import Estimates

_REMEDIES = {
    Fate.TOO_FAST: "check the mode, the times, and the trip and driver fields",
    Fate.STANDING: "check the mode, and the trip and driver fields",
    Fate.TRIP_TOO_SHORT: "check the trip, driver and time fields",
    Fate.TRIMMED: "anonymise with a shorter distance",
    Fate.FAR_FROM_ROADS: "choose roads that cover the trips, or check each layer's CRS",
    Fate.NO_ROUTE: "check the mode, the direction field, and that the roads meet at junctions",
}


def fate_of_trips(fates: Ragged) -> Ints:
    """A trip is used if any of its fixes is. Otherwise it takes the commonest fate of its fixes."""
    counts = np.bincount(
        fates.owners.astype(np.int64) * len(Fate) + fates.values, minlength=fates.rows * len(Fate)
    ).reshape(-1, len(Fate))
    fate = np.where(counts.any(axis=1), counts.argmax(axis=1), Fate.TRIP_TOO_SHORT)
    return np.where(counts[:, Fate.USED] > 0, Fate.USED, fate).astype(np.uint8)


def count_fates(fates: Ints) -> Counter[Fate]:
    return +Counter(dict(zip(Fate, np.bincount(fates, minlength=len(Fate)).tolist(), strict=True)))


def account(fates: Counter[Fate], earlier: Mapping[str, Any] | None) -> dict[str, Any]:
    """The counts `read`, `used` and `dropped` (by reason, commonest first), added to `earlier`."""
    dropped = Counter({fate.reason: int(count) for fate, count in fates.items()})
    if earlier:
        dropped += Counter({Fate.USED.reason: earlier["used"], **earlier["dropped"]})
    read, used = dropped.total(), dropped.pop(Fate.USED.reason, 0)
    return {"read": read, "used": used, "dropped": dict((+dropped).most_common())}


def nothing_matched(trips: Counter[Fate]) -> InputError:
    remedy = _REMEDIES.get(trips.most_common(1)[0][0], "check the position and time fields")
    reasons = _listed(account(trips, None)["dropped"])
    return InputError(f"No trip matches the roads (trips dropped: {reasons}); {remedy}.")


def sentences(counts: Mapping[str, Any], routes: pd.DataFrame, estimates: Estimates) -> list[str]:
    """The report on the whole study. `routes` is the table of all its routes."""
    trips = routes[routes["part"] == 0]
    cut = routes["trip"][routes["cut_start"] | routes["cut_end"]].nunique()
    sides = trips["split"].value_counts()
    return [
        describe_counts(counts["roads"]),
        _accounted("Fixes", counts["fixes"]),
        _accounted("Trips", counts["trips"]),
        f"Routes: {len(routes):,}, of which {routes['poor'].sum():,} fit too poorly to train or"
        f" score on. Trips that leave the roads or break: {cut:,}.",
        f"Split: {_listed(sides.to_dict())}.",
        f"GPS noise, from the training trips: {estimates.noise_m:g} m.",
    ]


def ignored_settings(given: MatchSettings, unused_settings: Mapping[str, str]) -> list[Finding]:
    """Name each setting that was changed from its default, yet had nothing to act on."""
    return [
        Finding("GPS", "Unused setting", f"{name} had no effect, as {reason}", True, name)
        for name, reason in unused_settings.items()
        if getattr(given, name) not in (getattr(MatchSettings(), name), "")
    ]


def _accounted(things: str, counts: Mapping[str, Any]) -> str:
    dropped = f"; dropped: {_listed(counts['dropped'])}" if counts["dropped"] else ""
    return f"{things}: {counts['read']:,} read, {counts['used']:,} used{dropped}."


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
