"""Makes a study from roads and GPS, and adds more GPS to one."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...settings import GpsSettings, MatchSettings
from ..core.arrays import Bools
from ..core.errors import InputError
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
from ..matching.roster import already_known, describe_trips, enrol
from ..matching.trimming import far_from_ends, far_from_first_and_last
from ..reading.table import Bounds
from ..roads.network import Network
from ..roads.reading import check_reach, read_network
from ..roads.snapping import RoadIndex
from ..routes.routes import Routes
from ..routes.split import check_seed
from ..storage.contents import Contents, draft_network, draft_routes
from ..storage.folder import Part, Writer, creating, read_parts, writing

_MARGIN_DEG = 0.027  #: Roads are read at least 3 km beyond the GPS.
_EDGE_DEG = 0.02


@dataclass(frozen=True)
class _Base:
    """What new trips join: a network, and whatever has been matched to it."""

    network: Network
    network_part: Part
    facts: dict[str, Any]
    routes: list[Routes]
    rosters: list[pd.DataFrame]


def match(
    roads: Any,
    gps: Any,
    folder: Path,
    settings: MatchSettings,
    *,
    overwrite: bool = True,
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
        network, counts = read_network(roads, settings, _with_margin(source.extent))
        facts = {
            "settings": _stored(source.settings),
            "given_settings": _stored(settings),
            "counts": {"roads": counts},
        }
        base = _Base(network, draft_network(writer, network), facts, [], [])
        ignored = report.ignored_settings(settings, source.needless)
        _extend(writer, base, source, settings, ignored, scheduler, progress)


def add(gps: Any, folder: Path, settings: Mapping[str, Any], progress: Progress) -> None:
    """`settings` are those that this GPS needs in place of the study's."""
    read_parts(folder)
    with writing(folder) as writer:
        contents = Contents(writer.parts)
        rosters = [part.table() for part in fixes_parts(writer.parts)]
        if not rosters:
            raise InputError(
                "The routes of this study were imported, so GPS cannot be added to it; match the"
                " GPS into a new study."
            )
        chosen = _settings_for_more(contents.facts["given_settings"], settings)
        network_part = writer.parts["network"]
        base = _Base(contents.network, network_part, contents.facts, [contents.matched], rosters)
        progress("Reading GPS", 0.0)
        with open_gps(gps, chosen, progress) as source:
            check_reach(base.network, _with_margin(source.extent))
            ignored = report.ignored_settings(checked(MatchSettings, settings), source.needless)
            _extend(writer, base, source, chosen, ignored, None, progress)


def _with_margin(extent: Bounds) -> Bounds:
    """Rounded outwards, so that the edge of the network does not tell where a trip ended."""
    west, south, east, north = extent
    margin = min(max(_MARGIN_DEG, (north - south) / 5), 4 * _MARGIN_DEG)
    wide = margin / max(math.cos(math.radians(max(abs(south), abs(north)))), 0.1)
    west, south = (
        math.floor(side / _EDGE_DEG) * _EDGE_DEG for side in (west - wide, south - margin)
    )
    east, north = (
        math.ceil(side / _EDGE_DEG) * _EDGE_DEG for side in (east + wide, north + margin)
    )
    return max(west, -180), max(south, -90), min(east, 180), min(north, 90)


def _stored(settings: MatchSettings) -> dict[str, Any]:
    """The area is a path, which says nothing of the study and may say too much of its user."""
    return asdict(replace(settings, area=None))


def _settings_for_more(stored: Mapping[str, Any], given: Mapping[str, Any]) -> MatchSettings:
    study, wanted = checked(MatchSettings, stored), checked(MatchSettings, given)
    named = {name for name, value in given.items() if value is not None}
    for_gps = {each.name for each in fields(GpsSettings)}
    for name in sorted(named - for_gps):
        if getattr(wanted, name) != getattr(study, name):
            raise InputError(
                f"This study was made with {name} = {getattr(study, name)}, which adding GPS"
                " cannot change; leave that setting out, or match into a new study."
            )
    # The layer and the CRS are facts about one file.
    own = (named | {"gps_layer", "gps_crs"}) & for_gps
    return replace(study, **{name: getattr(wanted, name) for name in own})


def _extend(
    writer: Writer,
    base: _Base,
    source: Gps,
    settings: MatchSettings,
    notes: list[str],
    scheduler: str | None,
    progress: Progress,
) -> None:
    """Match the trips that the base lacks, and commit the whole, unless there are none."""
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
    earlier = pd.concat(base.rosters) if base.rosters else trips[:0].assign(split="")
    trips["is_known"] = already_known(trips, earlier)
    if key and base.rosters:
        as_before = batches("Splitting the trips", far_from_first_and_last)
        trips["is_known"] |= already_known(pd.concat(map(describe_trips, as_before)), earlier)
    roster = enrol(trips, earlier, settings)
    if (
        base.rosters
        and not roster["usable"][~roster["is_known"]].any()
        and roster["is_known"].any()
    ):
        return

    network, mode, grid = base.network, MODES[settings.mode], RoadIndex(base.network).grid
    if base.rosters:
        estimates = Estimates(**base.facts["estimates"])
    else:
        sample = training_sample(batches("Estimating GPS noise"), roster)
        estimates = estimate(network, grid, mode, *sample)
    matcher = estimates.matcher(network, grid, mode)
    fixes_part = draft_fixes(writer, base.network_part, len(base.rosters))
    if scheduler:
        from ..matching.cluster import on_cluster
    with on_cluster(scheduler, matcher) if scheduler else nullcontext(matcher.match) as run:
        outcome = match_batches(batches(), roster, run, estimates.noise_m, fixes_part, progress)
    outcome.fixes += Counter(source.dropped)
    if not sum(map(len, outcome.routes)):
        raise report.nothing_matched(outcome.trips)

    progress("Saving the study", 0.0)
    routes = Routes.concatenate(base.routes + outcome.routes)
    outcome.routes.clear()
    counts = base.facts["counts"]
    counts = counts | {
        "fixes": report.account(outcome.fixes, counts.get("fixes")),
        "trips": report.account(outcome.trips, counts.get("trips")),
    }
    skipped = report.skipped_files(source.skipped, is_anonymous=bool(key))
    facts = base.facts | _notes(base.facts, [*skipped, *source.notes, *notes], key)
    facts |= {"estimates": asdict(estimates), "counts": counts}
    facts["report"] = report.sentences(counts, routes.table, estimates) + facts["notes"]
    routes_part = draft_routes(writer, base.network_part, network, routes, facts)
    progress("Saving the study", 1.0)
    writer.commit(base.network_part, fixes_part, routes_part)


def _notes(facts: Mapping[str, Any], new: list[str], key: bytes) -> dict[str, Any]:
    """The notes on all the GPS read so far, and a mark by which to know the key again."""
    notes, label = facts.get("notes", []), "Added GPS: " * ("notes" in facts)
    notes = [*notes, *(label + note for note in new if note not in notes)]
    mark = pseudonym("mark of the key", key) if key else ""
    if facts.get("key_mark", mark) != mark:
        notes.append("GPS was added under another user's key, so its drivers count as new ones.")
    return {"notes": list(dict.fromkeys(notes)), "key_mark": facts.get("key_mark", mark)}
