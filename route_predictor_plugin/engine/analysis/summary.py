"""What a study holds."""

import numpy as np

from ...layers import CLOSURES, STUDY_LAYERS, UNUSUAL, LayerType
from ..core.answers import Summary
from ..evaluation.scoring import scored_trips, test_trip_names
from ..models import registry
from ..roads.projection import to_degrees
from ..routes.routes import SIDES
from ..storage.contents import Contents
from .departure import has_times


def summary(contents: Contents) -> Summary:
    network = contents.network
    lonlat = to_degrees(network.centre, network.junction_xy)
    (west, south), (east, north) = lonlat.min(0).tolist(), lonlat.max(0).tolist()
    routes_per_side = np.bincount(contents.journeys.side, minlength=len(SIDES))
    return Summary(
        folder=str(contents.folder),
        version=contents.parts["routes"].version,
        network=contents.parts["network"].version,
        roads=network.roads,
        extent=(west, south, east, north),
        routes=dict(zip(SIDES, routes_per_side.tolist(), strict=True)),
        drivers=contents.drivers,
        road_classes=[name for name in network.table["class"].value_counts().index if name],
        has_times=has_times(contents),
        is_anonymised=bool(contents.facts["settings"].get("anonymise_m")),
        models=registry.trained(contents),
        skipped=registry.skipped(contents),
        training_notes=[
            f"{registry.title(name)}: {note}"
            for name in registry.trained(contents)
            for note in registry.facts(contents, name).get("notes", [])
        ],
        layers=[name for name, each in STUDY_LAYERS.items() if not unmet_need(contents, each)],
        test_trips=test_trip_names(contents),
        findings=contents.findings,
        report=list(map(str, contents.findings)),
        counts=contents.facts["counts"],
    )


def unmet_need(contents: Contents, layer: LayerType) -> str | None:
    """Why the study cannot make a layer now, as a sentence; None if it can."""
    # UNUSUAL declares only its need of route choice, but it needs routes too.
    if (layer.needs in ("routes", "fixes") or layer is UNUSUAL) and not len(contents.matched):
        return f"This study has only roads, so it has no layer {layer.name}; add GPS to it."
    if layer.needs == "fixes" and not any(name.startswith("fixes") for name in contents.parts):
        return "The routes of this study were imported, so it has no fixes to show."
    if layer is CLOSURES and not has_times(contents):
        return "This study has no trips with times, so it shows no closures; add GPS with times."
    if layer.needs == "test trips" and not len(scored_trips(contents, "test")):
        return "This study has no whole test trip to score against; add more GPS."
    if layer.needs == "choice" and "choice" not in registry.trained(contents):
        return f"The layer {layer.name} needs the route-choice model; train it first."
    return None
