"""Each model's route for every row of an origin–destination table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..core.answers import PairsResult
from ..core.arrays import Ragged
from ..models import registry
from ..storage.contents import Contents
from .demand import PairsRequest, Reason, read_demand
from .departure import driver_notes
from .road_lists import road_mask
from .route_figures import RouteFigures
from .routing import load_models, routes_by


def predict_pairs(
    contents: Contents, request: PairsRequest, models: Sequence[str] | None, driver: str | None
) -> PairsResult:
    loaded = load_models(contents, models)
    closed = road_mask(contents.network, request.closed)
    demand = read_demand(contents, request, driver=driver, uses_drivers=True)
    demand.notes += driver_notes(contents, demand.queries.driver, loaded.values())
    demand.close(contents, closed)

    shortest_model, rows = registry.load(contents, "shortest"), demand.routable
    shortest = shortest_model.routes(demand.open_queries(rows, closed), closed)
    failed = rows[shortest.lengths == 0]
    if closed.any():
        had_way = shortest_model.routes(demand.queries.take(failed)).lengths > 0
        demand.rule_out(failed[had_way], Reason.CUT_OFF)
    demand.rule_out(failed, Reason.NO_WAY)

    rows, shortest = demand.routable, shortest.take(np.flatnonzero(shortest.lengths))
    queries, lines, tables = demand.open_queries(rows, closed), [], []
    for name, model in loaded.items():
        stage = f"Routing by {registry.title(name)}"
        routes = routes_by(model, queries, shortest, closed, stage, request.progress)
        figures = RouteFigures(contents, queries, routes)
        if not figures.has_arrived.all():
            demand.notes.append(
                f"{registry.title(name)} did not arrive for {(~figures.has_arrived).sum():,} of"
                f" {len(rows):,} rows; those routes end where they came nearest."
            )
        low_s, high_s = figures.range_s.T
        columns = {
            "row": rows + 1,
            "count": demand.count[rows],
            "model": name,
            "length_m": figures.length_m,
            "probability": np.exp(model.log_probabilities(queries, routes, closed)),
            "travel_time_s": figures.time_s,
            "time_low_s": low_s,
            "time_high_s": high_s,
            "fewest_trips": figures.fewest_trips,
        }
        lines.append(figures.lines)
        tables.append(pd.DataFrame(columns))
    return demand.result(Ragged.concatenate(lines), pd.concat(tables, ignore_index=True), request)
