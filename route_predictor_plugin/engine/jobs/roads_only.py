"""Makes a study from roads alone. It answers by typical costs, until GPS is added to it."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from ...settings import MatchSettings, RoadSettings, TrainSettings
from ..core.arrays import Ragged
from ..core.findings import Finding
from ..core.progress import Progress
from ..roads.reading import read_road_layer
from ..routes.routes import Routes
from ..storage.contents import draft_network, draft_routes, stored_settings
from ..storage.folder import creating
from .training import train

_NO_TRIPS = Finding(
    "Matching",
    "Trips",
    "None, so there is no local evidence: routes follow costs that are typical of other cities."
    " Add GPS to learn this city's own.",
    needs_attention=True,
)


def import_roads(
    roads: object, folder: Path, settings: RoadSettings, progress: Progress, *, overwrite: bool
) -> None:
    with creating(folder, overwrite=overwrite) as writer:
        progress("Reading roads", 0.0)
        read = read_road_layer(roads, settings)
        # `add` takes its settings from these.
        stored = stored_settings(MatchSettings(**asdict(settings)))
        facts = {
            "settings": stored,
            "given_settings": stored,
            "counts": {"roads": read.counts},
            "findings": [asdict(each) for each in (*read.findings, _NO_TRIPS)],
        }
        network_part = draft_network(writer, read.network)
        routes_part = draft_routes(writer, network_part, read.network, _no_routes(), facts)
        writer.commit(network_part, routes_part)
    train(folder, TrainSettings(models=("choice",)), progress)


def _no_routes() -> Routes:
    dtypes = {"part": "int32", "departure": "datetime64[s]"}
    dtypes |= dict.fromkeys(("trip", "driver", "split"), "str")
    dtypes |= dict.fromkeys(("duration_s", "start_m", "end_m"), "float64")
    dtypes |= dict.fromkeys(("cut_start", "cut_end", "poor"), "bool")
    table = pd.DataFrame(columns=list(dtypes)).astype(dtypes)
    return Routes(Ragged.from_rows([]), np.empty(0, np.float32), table)
