"""What was made of a road layer, as rows for the user."""

import numpy as np
import pandas as pd

from ...settings import RoadSettings
from ..core.findings import Finding
from ..reading.geometry import crs_of
from ..reading.table import Table, counted, file_findings, listed
from . import rules
from .fields import RoadFields
from .joining import WELL_CONNECTED, Joined
from .network import Network
from .topology import part_sizes

#: The key under which the counts give those features closed to cars that taxis or buses may use.
BUS_GATES = "open to taxis or buses only"
_FAULTS = ("with no line", "of no length")  #: The reasons to skip a feature that are not routine.
_JUNCTION_TEXTS = {"vertices": "Where lines share a vertex", "crossings": "Wherever lines cross"}


def field_findings(
    fields: RoadFields, tags: pd.DataFrame, network: Network, speed_unit: str
) -> list[Finding]:
    """The layout, and the field for each role but the direction and the junctions."""
    access = [fields.access] if fields.access else []
    access += [
        fields.others[tag] or tag
        for tag in rules.ALL_ACCESS_TAGS
        if (fields.others[tag] or not fields.access) and (tags[tag] != "").any()
    ]
    road_class = fields.road_class or "No field, so every line is a road, all of one class"
    name = _with_share(fields.road_name or "name", network.labels["name"] != "")
    limit = f"{fields.speed_limit or 'maxspeed'} ({speed_unit})"
    limit = _with_share(limit, network.labels["speed_limit_kmh"].notna())
    return [
        Finding("Roads", "Layout", fields.layout.title, setting="layout"),
        Finding("Roads", "Id", fields.road_id or "No field, so the row's", setting="road_id"),
        Finding("Roads", "Class", road_class, fields.road_class is None, "road_class"),
        Finding("Roads", "Access", listed(access, 4) if access else "By class", setting="access"),
        Finding("Roads", "Street name", name, setting="road_name"),
        Finding("Roads", "Speed limit", limit, setting="speed_limit"),
    ]


def cut_tag_findings(tags: pd.DataFrame) -> list[Finding]:
    count = (tags["cut_tags"] != "").sum() if "cut_tags" in tags else 0
    value = (
        f"On {counted(count, 'line')}, as in a shapefile, so one-way streets and access rules may"
        " be lost; use the OpenStreetMap file itself"
    )
    return [Finding("Roads", "Tags cut short", value, needs_attention=True)] if count else []


def setting_findings(table: Table, settings: RoadSettings) -> list[Finding]:
    """How the file was read, and the settings that no other finding shows."""
    findings = file_findings("Roads", table, is_crs_given=bool(settings.roads_crs))
    if settings.roads_crs or not table.is_crs_assumed:
        crs = crs_of(table, settings.roads_crs, "roads_crs")
        name = crs.srs if crs.name == "unknown" else crs.name
        findings.append(Finding("Roads", "CRS", name, setting="roads_crs"))
    for item, setting, value in (
        ("Encoding", "roads_encoding", settings.roads_encoding),
        ("Direction values", "direction_values", settings.direction_values),
        ("Attributes", "attributes", ", ".join(settings.attributes)),
    ):
        if value:
            findings.append(Finding("Roads", item, value, setting=setting))
    return findings


def _with_share(field: str, is_filled: pd.Series) -> str:
    return f"{field}, on {_percent(is_filled.mean())} of roads" if is_filled.any() else "None"


def _percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return f"{np.clip(share, 0.01, 0.99) if 0 < share < 1 else share:.0%}"


def network_findings(network: Network, fields: RoadFields, joined: Joined) -> list[Finding]:
    one_way = np.count_nonzero(network.opposite < 0)
    streets = one_way + (network.roads - one_way) / 2
    ids = f"{fields.tail} and {fields.head}" if fields.tail else "connectors"
    junctions = _JUNCTION_TEXTS.get(joined.reading, f"By the ids in {ids}")
    if joined.rejected_share is not None:
        rejected = f"the ids in {ids}" if joined.reading == "vertices" else "shared vertices"
        share = _percent(joined.rejected_share)
        junctions += f", since {rejected} miss junctions, and connect {share} of roads"
    elif fields.tail and joined.reading != "ids":
        junctions += f"; {ids} are not used"
    connected = part_sizes(network.tail, network.head, is_directed=True)[0] / network.roads
    return [
        Finding("Roads", "One-way", f"{_percent(one_way / streets)} of streets"),
        Finding("Roads", "Junctions", junctions, joined.rejected_share is not None, "junctions"),
        Finding(
            "Roads",
            "Connected",
            f"{_percent(connected)} of {network.roads:,} roads can reach each other",
            needs_attention=bool(connected < WELL_CONNECTED),
        ),
    ]


def count_bus_gates(closed_to_cars: pd.DataFrame) -> dict[str, int]:
    if closed_to_cars.empty:
        return {}
    is_open = rules.is_open(closed_to_cars, "taxi") | rules.is_open(closed_to_cars, "bus")
    return {BUS_GATES: int(is_open.sum())} if is_open.any() else {}


def count_findings(counts: dict[str, int]) -> list[Finding]:
    skipped = dict(counts)
    read, used = skipped.pop("features read"), skipped.pop("features used")
    bus_gates = skipped.pop(BUS_GATES, 0)
    findings = [Finding("Roads", "Features used", f"{used:,} of {read:,}")]
    for reason, count in skipped.items():
        findings.append(Finding("Roads", "Skipped", f"{count:,} {reason}", reason in _FAULTS))
    if bus_gates:
        value = f"{bus_gates:,} of those closed to cars; for their trips, set mode"
        findings.append(Finding("Roads", BUS_GATES.capitalize(), value, setting="mode"))
    return findings
