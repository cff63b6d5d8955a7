"""Accounts for every fix and trip: read = used + dropped, by reason."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...settings import MatchSettings
from ..core.arrays import Ints, Ragged
from ..core.errors import InputError
from ..core.findings import Finding
from ..gps.trips import Fate
from ..roads.findings import BUS_GATES
from .estimates import Estimates

_UNMATCHED = (Fate.FAR_FROM_ROADS, Fate.NO_ROUTE)
#: The reasons that arise after reading. The GPS's own findings give the others.
_WHY_SCORES_DIFFER = "Scores counts their stretches from A to B, and tests only whole ones"
_MATCHING_FATES = (Fate.TRIMMED, Fate.ALREADY_IN_STUDY, *_UNMATCHED)
#: It needs attention if more of the trips fail or break, or of the routes are poor.
_NOTABLE_SHARE = 0.2
_BUS_GATE_SHARE = 0.01  #: Bus gates are few, so they break few trips.
_REMEDIES = {
    Fate.TOO_FAST: "check the mode, the times, and the trip and driver fields",
    Fate.STANDING: "check the mode, and the trip and driver fields",
    Fate.TRIP_TOO_SHORT: "check the trip, driver and time fields",
    Fate.OTHER_MODE: "check the mode, or set other_modes to keep",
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


def matching_findings(
    counts: Mapping[str, Any], routes: pd.DataFrame, estimates: Estimates, mode: str
) -> list[Finding]:
    """The report on the whole study. `routes` is the table of all its routes."""
    finding = partial(Finding, "Matching")
    trips, poor = routes[routes["part"] == 0], int(routes["poor"].sum())
    failed = sum(counts["trips"]["dropped"].get(fate.reason, 0) for fate in _UNMATCHED)
    sides = _listed(trips["split"].value_counts().to_dict())
    return [
        finding("Fixes", _accounted(counts["fixes"], _MATCHING_FATES)),
        finding("Trips", _accounted(counts["trips"], Fate), failed > _NOTABLE_SHARE * len(trips)),
        finding(
            "Routes",
            f"{len(routes):,}, of which {poor:,} fit too poorly to train or score on",
            poor > _NOTABLE_SHARE * len(routes),
        ),
        _breaks(routes, has_bus_gates=mode == "car" and BUS_GATES in counts["roads"]),
        finding("Split", f"{sides}. {_WHY_SCORES_DIFFER}", setting="split"),
        finding("GPS noise", f"{estimates.noise_m:g} m"),
    ]


def _breaks(routes: pd.DataFrame, *, has_bus_gates: bool) -> Finding:
    """Many trips that break and then go on point to roads that the mode cannot use."""
    cut = routes["trip"][routes["cut_start"] | routes["cut_end"]].nunique()
    broken = (routes["part"] == 1).sum() / (routes["part"] == 0).sum()
    hints = []
    if has_bus_gates and broken > _BUS_GATE_SHARE:
        hints.append("if these are taxis or buses, set mode to open the roads kept for them")
    if broken > _NOTABLE_SHARE:
        hints.append(
            "check the mode (such as bicycle or foot), the direction, and for missing roads"
        )
    value = "; ".join([f"{cut:,}", *hints])
    return Finding("Matching", "Trips that leave the roads or break", value, bool(hints), "mode")


def stored_findings(facts: Mapping[str, Any]) -> list[Finding]:
    """For a study of format 1: the first sentence of its `report` (the roads), and its `notes`."""
    if "findings" in facts:
        return [Finding(**each) for each in facts["findings"]]
    return [Finding("Study", "", each) for each in facts["report"][:1] + facts["notes"]]


def of_added_gps(findings: list[Finding], facts: Mapping[str, Any], key_mark: str) -> list[Finding]:
    """The findings that a study does not have yet, marked as being about added GPS."""
    if key_mark != facts["key_mark"]:
        other_key = "Anonymised under another user's key, so they count as new drivers"
        findings = [*findings, Finding("GPS", "Drivers", other_key, True)]
    stored = stored_findings(facts)
    added = [replace(each, item=f"{each.item} (added)") for each in findings if each not in stored]
    return [each for each in added if each not in stored]


def ignored_settings(given: MatchSettings, unused_settings: Mapping[str, str]) -> list[Finding]:
    """Name each setting that was changed from its default, yet had nothing to act on."""
    return [
        Finding("GPS", "Unused setting", f"{name} had no effect, as {reason}", True, name)
        for name, reason in unused_settings.items()
        if getattr(given, name) not in (getattr(MatchSettings(), name), "")
    ]


def _accounted(counts: Mapping[str, Any], fates: Iterable[Fate]) -> str:
    reasons = [fate.reason for fate in fates]
    dropped = {reason: count for reason, count in counts["dropped"].items() if reason in reasons}
    if earlier := sum(counts["dropped"].values()) - sum(dropped.values()):
        dropped["set aside before matching"] = earlier
    used = f"{counts['used']:,} of {counts['read']:,} used"
    return f"{used}; dropped: {_listed(dropped)}" if dropped else used


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
