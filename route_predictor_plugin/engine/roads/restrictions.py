"""Gives a network the turn restrictions of the file that it was read from."""

from collections import Counter
from dataclasses import replace

from ...openstreetmap import OSM_CREDIT
from ...settings import RoadSettings
from ..core.findings import Finding
from ..reading.geometry import bounds_in, crs_of
from ..reading.table import Bounds, Table
from .network import Network
from .osm import OsmTable
from .osm_restrictions import osm_restrictions
from .overture_restrictions import TRANSITIONS, overture_restrictions
from .turn_bans import Outcome, ban_turns

_ITEM = "Turn restrictions"
#: These forbid a turn that routes can still take. The other unused ones forbid nothing here.
_UNUSABLE = (Outcome.CONDITIONAL, Outcome.SEVERAL_JUNCTIONS, Outcome.MALFORMED)


def with_restrictions(
    network: Network, table: Table, settings: RoadSettings, extent: Bounds | None
) -> tuple[Network, list[Finding]]:
    """The network with its `banned_turns`. `extent` is the one that its roads were read in."""
    crs, findings = crs_of(table, settings.roads_crs, "roads_crs"), []
    if isinstance(table, OsmTable):
        extract = table.extract(bounds_in(crs, extent) if extent else None)
        restrictions = osm_restrictions(extract, settings.mode)
        findings.append(Finding("Roads", "Data", OSM_CREDIT))
        if extract.broken_ways:
            value = f"{extract.broken_ways:,} ways name nodes that the file lacks, and stop there"
            findings.append(Finding("Roads", "Missing nodes", value, needs_attention=True))
    elif {"id", TRANSITIONS} <= set(table.fields):
        restrictions = overture_restrictions(table, crs, extent, settings.mode)
    else:
        value = "None: they are read only from OpenStreetMap files and Overture segments"
        return network, [Finding("Roads", _ITEM, value)]
    banned_turns, outcomes = ban_turns(network, restrictions)
    findings += _describe(outcomes, len(banned_turns))
    return replace(network, banned_turns=banned_turns), findings


def _describe(outcomes: Counter[Outcome], banned_turns: int) -> list[Finding]:
    def listed(kinds: tuple[Outcome, ...]) -> list[str]:
        return [f"{outcomes[each]:,} {each.value}" for each in kinds if outcomes[each]]

    if not outcomes:
        return [Finding("Roads", _ITEM, "None in this area")]
    applied = f"{outcomes[Outcome.APPLIED]:,} of {outcomes.total():,} applied"
    parts = [f"{applied}, which ban {banned_turns:,} turns"]
    parts += listed((Outcome.OTHER_MODE, Outcome.NO_ROAD))
    findings = [Finding("Roads", _ITEM, "; ".join(parts))]
    if unusable := listed(_UNUSABLE):
        value = "; ".join(unusable)
        findings.append(Finding("Roads", "Restrictions not usable", value, needs_attention=True))
    return findings
