"""Makes a study from roads and GPS, adds more GPS to one, or only inspects the inputs."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...settings import GpsSettings, MatchSettings, RoadSettings
from ..core.arrays import Bools
from ..core.errors import InputError
from ..core.findings import Finding, Inspection, by_attention
from ..core.modes import MODES
from ..core.options import checked
from ..core.progress import Progress
from ..gps.reading import Gps, open_gps
from ..gps.trips import Trips
from ..matching import report
from ..matching.batches import match_batches, training_sample
from ..matching.estimates import Estimates, estimate
from ..matching.fixes import draft_fixes, fixes_parts
from ..matching.privacy import anonymised, pseudonym, secret_key
from ..matching.shift_detection import check_gps
from ..matching.trimming import far_from_ends, far_from_first_and_last
from ..matching.trip_table import already_known, describe_trips, with_ids_and_sides
from ..reading.table import Bounds
from ..roads.area import check_reach, widened_to_grid
from ..roads.network import Network
from ..roads.reading import read_road_layer
from ..roads.snapping import RoadIndex
from ..routes.routes import Routes
from ..routes.split import check_seed
from ..storage.contents import Contents, draft_network, draft_routes, stored_settings
from ..storage.folder import Part, Writer, creating, read_parts, writing

_MARGIN_DEG = 0.027  #: Roads are read at least 3 km beyond the GPS.
_GRID_LINES_PER_DEG = 50  #: The edges of that area are rounded outwards to 0.02°.
#: These settings describe one file, so added GPS never inherits them.
_OF_ONE_FILE = {"gps_layer", "gps_crs", "gps_shift", "encoding", "columns"}


@dataclass(frozen=True)
class _Base:
    """What a study holds before new trips are matched: its network, and any earlier routes."""

    network: Network
    index: RoadIndex
    network_part: Part
    facts: dict[str, Any]
    routes: list[Routes]
    trip_tables: list[pd.DataFrame]


def match(
    roads: Any,
    gps: Any,
    folder: Path,
    settings: MatchSettings,
    *,
    overwrite: bool,
    scheduler: str | None,
    progress: Progress,
) -> None:
    check_seed(settings)
    progress("Reading GPS", 0.0)
    with (
        creating(folder, overwrite=overwrite) as writer,
        open_gps(gps, settings, progress) as source,
    ):
        progress("Reading roads", 0.0)
        read = read_road_layer(roads, settings, _with_margin(source.extent))
        network, index = read.network, RoadIndex(read.network)
        findings = _gps_findings(source, settings) + check_gps(source, network.centre, index)
        facts = _settings_facts(source, settings) | {
            "counts": {"roads": read.counts},
            "findings": list(map(asdict, read.findings)),
        }
        base = _Base(network, index, draft_network(writer, network), facts, [], [])
        _extend(writer, base, source, settings, findings, scheduler, progress)


def inspect(roads: Any, gps: Any, settings: MatchSettings, progress: Progress) -> Inspection:
    """Read and check the inputs as `match` does, but match nothing. Either may be None."""
    if roads is None and gps is None:
        raise InputError("There is nothing to inspect; give roads, GPS or both.")
    with nullcontext() if gps is None else open_gps(gps, settings, progress) as source:
        findings = _gps_findings(source, settings) if source else []
        if roads is not None:
            progress("Reading roads", 0.0)
            read = read_road_layer(roads, settings, _with_margin(source.extent) if source else None)
            findings = read.findings + findings
            if source:
                findings += check_gps(source, read.network.centre, RoadIndex(read.network))
    return Inspection(by_attention(findings))


def add(gps: Any, folder: Path, settings: Mapping[str, Any], progress: Progress) -> None:
    """Match more GPS into a study. `settings` override the study's, for reading this GPS only.

    A study of roads alone takes its first GPS as `match` would, and keeps the settings.
    """
    read_parts(folder)  # Refuses a folder with no study, before the lock creates anything.
    with writing(folder) as writer:
        contents = Contents(writer.parts)
        trip_tables = [part.table() for part in fixes_parts(writer.parts)]
        is_first = not trip_tables
        if is_first and len(contents.matched):
            raise InputError(
                "The routes of this study were imported, so GPS cannot be added to it; match the"
                " GPS into a new study."
            )
        chosen = _settings_for_adding(contents.facts["given_settings"], settings, is_first)
        check_seed(chosen)
        progress("Reading GPS", 0.0)
        with open_gps(gps, chosen, progress) as source:
            network, facts, routes = contents.network, contents.facts, [contents.matched]
            check_reach(network, _with_margin(source.extent))
            index = RoadIndex(network)
            findings = _gps_findings(source, checked(MatchSettings, settings))
            findings += check_gps(source, network.centre, index)
            if is_first:
                facts, routes = facts | _settings_facts(source, chosen), []
            base = _Base(network, index, writer.parts["network"], facts, routes, trip_tables)
            _extend(writer, base, source, chosen, findings, None, progress)


def _gps_findings(source: Gps, given: MatchSettings) -> list[Finding]:
    return source.findings + report.ignored_settings(given, source.unused_settings)


def _with_margin(extent: Bounds) -> Bounds:
    """The area to read roads in."""
    _, south, _, north = extent
    margin_deg = min(max(_MARGIN_DEG, (north - south) / 5), 4 * _MARGIN_DEG)
    return widened_to_grid(extent, margin_deg, _GRID_LINES_PER_DEG)


def _settings_facts(source: Gps, given: MatchSettings) -> dict[str, Any]:
    """The settings as recognised, and as given."""
    return {"settings": stored_settings(source.settings), "given_settings": stored_settings(given)}


def _settings_for_adding(
    stored: Mapping[str, Any], given: Mapping[str, Any], is_first: bool
) -> MatchSettings:
    """The study's settings, with those given for reading the GPS. Any other change is refused.

    The first GPS of a study may change every setting but those of the roads.
    """
    study, wanted = checked(MatchSettings, stored), checked(MatchSettings, given)
    named = {name for name, value in given.items() if value is not None}
    for_gps = {each.name for each in fields(GpsSettings)}
    if is_first:
        for_gps = set(asdict(study)) - {each.name for each in fields(RoadSettings)}
    for name in sorted(named - for_gps):
        if getattr(wanted, name) != getattr(study, name):
            raise InputError(
                f"This study was made with {name} = {getattr(study, name)}, which adding GPS"
                " cannot change; leave that setting out, or match into a new study."
            )
    own = (named | _OF_ONE_FILE) & for_gps
    return replace(study, **{name: getattr(wanted, name) for name in own})


def _extend(
    writer: Writer,
    base: _Base,
    source: Gps,
    settings: MatchSettings,
    findings: list[Finding],
    scheduler: str | None,
    progress: Progress,
) -> None:
    """Match the trips that `base` lacks, and commit. If it has them all, change nothing."""
    key = secret_key() if settings.anonymise_m else b""

    def batches(
        stage: str = "", trim: Callable[[Trips, float], Bools] = far_from_ends
    ) -> Iterator[Trips]:
        fixes = 0
        for trips in source.batches():
            if stage:
                progress(stage, fixes / source.fixes)
            fixes += len(trips.fate)
            yield anonymised(trips, trim(trips, settings.anonymise_m), key) if key else trips

    trips = pd.concat(map(describe_trips, batches("Splitting the trips")), ignore_index=True)
    earlier = pd.concat(base.trip_tables) if base.trip_tables else trips[:0].assign(split="")
    trips["is_known"] = already_known(trips, earlier)
    if key and base.trip_tables:
        # An older study hashed its trips after another kind of trimming.
        as_before = batches("Splitting the trips", far_from_first_and_last)
        trips["is_known"] |= already_known(pd.concat(map(describe_trips, as_before)), earlier)
    trip_table = with_ids_and_sides(trips, earlier, settings)
    is_known = trip_table["is_known"]
    if is_known.any() and not trip_table["usable"][~is_known].any():
        return

    network, mode, grid = base.network, MODES[settings.mode], base.index.grid
    if base.trip_tables:
        estimates = Estimates(**base.facts["estimates"])
    else:
        sample = training_sample(batches("Estimating GPS noise"), trip_table)
        estimates = estimate(network, grid, mode, *sample)
    matcher = estimates.matcher(network, grid, mode)
    fixes_part = draft_fixes(writer, base.network_part, len(base.trip_tables))
    if scheduler:
        from ..matching.cluster import on_cluster
    with on_cluster(scheduler, matcher) if scheduler else nullcontext(matcher.match) as run:
        result = match_batches(batches(), trip_table, run, estimates.noise_m, fixes_part, progress)
    result.fixes += Counter(source.dropped)
    if not sum(map(len, result.routes)):
        raise report.nothing_matched(result.trips)

    progress("Saving the study", 0.0)
    routes = Routes.concatenate(base.routes + result.routes)
    result.routes.clear()
    counts = base.facts["counts"]
    counts = counts | {
        "fixes": report.account(result.fixes, counts.get("fixes")),
        "trips": report.account(result.trips, counts.get("trips")),
    }
    key_mark = pseudonym("mark of the key", key) if key else ""
    if base.trip_tables:
        findings = report.of_added_gps(findings, base.facts, key_mark)
    findings = [
        *(each for each in report.stored_findings(base.facts) if each.source != "Matching"),
        *findings,
        *report.matching_findings(counts, routes.table, estimates, settings.mode),
    ]
    facts = {"key_mark": key_mark} | base.facts
    facts |= {"estimates": asdict(estimates), "counts": counts}
    facts["findings"] = list(map(asdict, findings))
    facts.pop("report", None)
    routes_part = draft_routes(writer, base.network_part, network, routes, facts)
    progress("Saving the study", 1.0)
    writer.commit(base.network_part, fixes_part, routes_part)
