"""Each model's route for every row of an origin–destination table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.answers import PairsResult
from ..core.progress import Progress
from ..models import registry
from ..storage.contents import Contents
from ..writing.frames import line_frame
from .demand import NO_WAY, read_demand
from .picking import road_mask
from .prediction import chosen_models
from .route_figures import Answered


def predict_pairs(
    contents: Contents,
    pairs: Any,
    zones: Any,
    models: Sequence[str] | None,
    closed: Sequence[int],
    progress: Progress,
) -> PairsResult:
    loaded = {name: registry.load(contents, name) for name in chosen_models(contents, models)}
    demand, shut = read_demand(contents, pairs, zones), road_mask(contents, closed)
    demand.rule_out_closed(shut)
    rows = np.flatnonzero(demand.problem == "")
    shortest = registry.load(contents, "shortest").routes(demand.queries.take(rows), shut)
    demand.rule_out(rows[shortest.lengths == 0], NO_WAY)
    has_way = np.flatnonzero(shortest.lengths)
    rows, shortest = rows[has_way], shortest.take(has_way)
    queries, layers = demand.queries.take(rows).knowing(shortest), []
    for name, model in loaded.items():
        stage = f"Routing by {registry.title(name)}"
        routes = shortest
        if name != "shortest":
            routes = model.routes(queries, shut, stage=stage, progress=progress)
        answered = Answered(contents, queries, routes)
        table = {
            "row": rows + 1,
            "count": demand.count[rows],
            "model": name,
            "length_m": answered.length_m,
            "probability": np.exp(model.log_probabilities(queries, routes, shut)),
            "travel_time_s": answered.time_s,
            "time_low_s": answered.range_s[:, 0],
            "time_high_s": answered.range_s[:, 1],
            "fewest_trips": answered.fewest_trips,
        }
        layers.append(line_frame(answered.lines, pd.DataFrame(table)))
    return demand.result(pd.concat(layers, ignore_index=True))
