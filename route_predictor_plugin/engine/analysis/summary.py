"""What a study holds."""

import numpy as np

from ...settings import LAYERS
from ..core.answers import Summary
from ..evaluation.scoring import test_trip_names
from ..models import registry
from ..roads.projection import to_degrees
from ..routes.routes import SIDES
from ..storage.contents import Contents


def summary(contents: Contents) -> Summary:
    network, models, test_trips = (
        contents.network,
        registry.trained(contents),
        test_trip_names(contents),
    )
    lonlat = to_degrees(network.centre, network.junction_xy)
    (west, south), (east, north) = lonlat.min(0).tolist(), lonlat.max(0).tolist()
    is_possible = {
        "fixes": any(name.startswith("fixes") for name in contents.parts),
        "scores": bool(test_trips),
        "unusual": "choice" in models,
        "costs": "choice" in models,
    }
    return Summary(
        folder=str(contents.folder),
        version=contents.parts["routes"].version,
        roads=network.roads,
        extent=(west, south, east, north),
        routes=dict(
            zip(SIDES, np.bincount(contents.journeys.side, minlength=3).tolist(), strict=True)
        ),
        drivers=contents.drivers,
        has_times=bool(contents.matched.table["departure"].notna().any()),
        models=models,
        layers=[name for name in LAYERS if is_possible.get(name, True)],
        test_trips=test_trips,
        report=contents.facts["report"],
        counts=contents.facts["counts"],
    )
