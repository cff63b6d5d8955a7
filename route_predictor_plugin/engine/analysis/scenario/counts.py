"""Scales a sample of trips up to the vehicles that were counted, and says how well it then fits.

One factor serves the whole network: the ratio estimator, the sum of the counts over the sum of the
sample's flows at the same sites.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ....settings import CountSettings
from ...core.answers import Place
from ...core.arrays import Floats
from ...core.errors import InputError
from ...core.findings import Finding
from ...reading.table import counted, listed
from ...roads.network import Network
from ...storage.contents import Contents
from ..changes.plain_words import capitalised, road_kind
from .counts_sites import Sites, find_sites
from .counts_table import CountRows, read_count_rows

GOOD_GEH = 5.0
_GOOD_SHARE = 0.85  #: Practice asks for a GEH below `GOOD_GEH` at this share of the sites.
_PEAK_SHARE = 0.1  #: The busiest hour's usual share of a day's traffic.
_LEAST_FLOW = 1e-6  #: As a share of the busiest road's flow. Less is rounding, not traffic.
_FEW_STREETS = 5
_FEW_TRIPS = 30  #: A figure that rests on fewer trips is rough.


@dataclass(frozen=True)
class CountSite:
    """One count. The figures are None where it was left out."""

    row: int  #: In the user's table, from 1.
    site: str  #: The user's name or id for it.
    street: str  #: The name of the street that it was put on, or else its class and id.
    reading: str  #: Which traffic it was taken to count, or why it was left out.
    count: float | None
    modelled: float | None  #: The sample's flow, times the factor.
    geh: float | None
    #: The same, with the factor fitted without this street's counts. None if there is no other.
    modelled_left_out: float | None
    geh_left_out: float | None
    place: Place | None


@dataclass(frozen=True)
class CountFit:
    factor: float  #: Vehicles for each trip of the sample.
    unit: str  #: Of the scaled flows, such as "vehicles a day".
    sites_used: int
    #: With each street left out in turn: the share of the counts with a GEH below 5, and the median
    #: of |modelled − count| / count. None if all the counts are on one street.
    share_good: float | None
    median_error: float | None
    is_poor: bool  #: `share_good` falls short of the usual standard.
    rough_below: float  #: A scaled figure below this rests on few trips.
    rough_note: str  #: The footnote for such figures.
    summary: str
    sites: list[CountSite]
    notes: list[str]
    findings: list[Finding]

    def is_rough(self, vehicles: float) -> bool:
        """Whether a scaled figure rests on so few trips that it should carry a "*"."""
        return round(vehicles) != 0 and abs(vehicles) < self.rough_below


class Counts(NamedTuple):
    """Traffic counts, put on the roads."""

    rows: CountRows
    sites: Sites
    street: list[str]
    places: list[Place | None]


def read_counts(contents: Contents, source: Any, settings: CountSettings) -> Counts:
    rows, network = read_count_rows(source, settings), contents.network
    sites = find_sites(contents, rows)
    if not sites.is_used.any():
        commonest = pd.Series(sites.reading).mode()[0].removeprefix("Left out: ")
        raise InputError(
            f"No count can be used (most often, {commonest}); check the field of counts, their"
            " CRS, and that longitude and latitude are not swapped."
        )
    street = [_street_label(network, road) for road in sites.roads[:, 0].tolist()]
    lonlat = network.to_lonlat(sites.xy)
    places = [(x, y) if np.isfinite(x) else None for x, y in lonlat.tolist()]
    return Counts(rows, sites, street, places)


def _street_label(network: Network, road: int) -> str:
    if road < 0:
        return ""
    kind = capitalised(road_kind(network.table["class"].iat[road]))
    return network.labels["name"].iat[road] or f"{kind} (id {network.table['id'].iat[road]})"


def fit_counts(counts: Counts, flow: Floats) -> CountFit:
    """`flow` is the sample's, on each road of today's network."""
    rows, sites = counts.rows, counts.sites
    used = np.flatnonzero(sites.is_used)
    vehicles = rows.vehicles[used]
    sample = (flow[sites.roads[used]] * sites.weights[used]).sum(axis=1)
    least = _LEAST_FLOW * flow.max()
    if not sample.sum() > least:
        raise InputError(
            "None of the trips passes a count, so they cannot be scaled; give counts on the streets"
            " that the trips use, or choose a longer period."
        )
    factor = float(vehicles.sum() / sample.sum())
    # A street's counts are left out together, as one direction would give the other away.
    _, street = np.unique(sites.street[used], return_inverse=True)
    other_vehicles, other_sample = (
        each.sum() - np.bincount(street, each)[street] for each in (vehicles, sample)
    )
    other_factor = other_vehicles / np.where(other_sample > least, other_sample, np.nan)
    to_hourly, geh_note = _hourly_share(rows.hours)
    fit = pd.DataFrame({"modelled": factor * sample, "modelled_left_out": other_factor * sample})
    fit["geh"] = geh(fit["modelled"].to_numpy() * to_hourly, vehicles * to_hourly)
    fit["geh_left_out"] = geh(fit["modelled_left_out"].to_numpy() * to_hourly, vehicles * to_hourly)

    unit = _unit(rows.hours)
    summary = (
        f"Scaled to {unit} by {counted(len(used), 'traffic count')}: each trip stands for"
        f" {_rounded(factor)} vehicles."
    )
    share_good = median_error = None
    if fit["geh_left_out"].notna().any():
        share_good = float((fit["geh_left_out"] < GOOD_GEH).mean())
        median_error = float((abs(fit["modelled_left_out"] - vehicles) / vehicles).median())
        summary += (
            f" Left out in turn, a typical count is missed by {median_error:.0%}, and"
            f" {share_good:.0%} have a GEH below {GOOD_GEH:.0f}."
        )
    is_poor = share_good is not None and share_good < _GOOD_SHARE
    return CountFit(
        factor=factor,
        unit=unit,
        sites_used=len(used),
        share_good=share_good,
        median_error=median_error,
        is_poor=is_poor,
        rough_below=_FEW_TRIPS * factor,
        rough_note=f"* Rough, as it rests on fewer than {_FEW_TRIPS} trips. One trip stands for"
        f" {_rounded(factor)} {unit}.",
        summary=summary,
        sites=_site_rows(counts, fit.set_axis(used)),
        notes=[*_warnings(int(street.max()) + 1, is_poor), geh_note],
        findings=rows.findings + _findings(counts),
    )


def geh(modelled: Floats, count: Floats) -> Floats:
    """The GEH statistic of hourly flows."""
    return np.sqrt(2 * (modelled - count) ** 2 / (modelled + count))


def _hourly_share(hours: float | None) -> tuple[float, str]:
    """What turns a count into the hourly flow for which GEH is defined, and a note that says so."""
    if hours is None:
        return 1.0, (
            "GEH is defined for hourly flows, and the counts do not say how long they ran. It is"
            " computed on them as they are, which makes it about three times too high for daily"
            " counts."
        )
    if hours >= 24:
        return _PEAK_SHARE * 24 / hours, (
            "GEH is defined for hourly flows, so it is computed on a busy hour, taken as a tenth of"
            " a day's traffic."
        )
    return 1 / hours, "GEH is computed on the vehicles in an hour."


def _rounded(factor: float) -> str:
    return f"{float(f'{factor:.3g}'):,.10g}"


def _unit(hours: float | None) -> str:
    if hours is None:
        return "vehicles in the counted period"
    named = {1.0: "vehicles an hour", 24.0: "vehicles a day"}
    return named.get(hours, f"vehicles in {hours:g} hours")


def _warnings(streets: int, is_poor: bool) -> list[str]:
    notes = [
        "The counts set only the scale. Where the traffic goes still follows the trips, which"
        " should cover the same hours as the counts."
    ]
    if streets < _FEW_STREETS:
        notes.append(
            f"The counts are on only {counted(streets, 'street')}, too few to test the scale; give"
            f" at least {_FEW_STREETS}, on several kinds of road."
        )
    if is_poor:
        notes.append(
            f"The fit falls short of the usual standard, a GEH below {GOOD_GEH:.0f} at"
            f" {_GOOD_SHARE:.0%} of the counts: the trips are unlike the counted traffic. Take the"
            " numbers of vehicles as rough, above all on any one street."
        )
    return notes


def _site_rows(counts: Counts, fit: pd.DataFrame) -> list[CountSite]:
    rows = counts.rows
    figures = fit.reindex(range(len(rows.row))).assign(count=rows.vehicles)
    table = (
        figures.astype(object)
        .where(figures.notna(), None)
        .assign(row=rows.row + 1, site=rows.site, street=counts.street)
        .assign(reading=counts.sites.reading)
    )
    return [
        CountSite(**site, place=place)
        for site, place in zip(table.to_dict("records"), counts.places, strict=True)
    ]


def _findings(counts: Counts) -> list[Finding]:
    """How many counts were read in each way, with the rows of the doubtful ones."""
    sites, findings = counts.sites, []
    for reading, rows in pd.Series(counts.rows.row + 1).groupby(sites.reading):
        is_doubtful = bool((~sites.is_used | sites.has_rival)[rows.index[0]])
        value = counted(len(rows), "count")
        if is_doubtful:
            value += f", in {'row' if len(rows) == 1 else 'rows'} {listed(rows.tolist(), 8)}"
        findings.append(Finding("Counts", str(reading), value, is_doubtful))
    return findings
