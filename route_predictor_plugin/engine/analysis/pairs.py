"""Each model's route for every row of an origin–destination table."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ..core.answers import PairsResult
from ..core.arrays import Bools, Ints, Ragged
from ..models import registry
from ..reading.names import ROW_NUMBER
from ..storage.contents import Contents
from .changes.ends import open_directions
from .changes.scenario import Scenario, apply_changes
from .demand import Demand, PairsRequest, Reason, read_demand
from .departure import driver_notes
from .route_figures import RouteFigures, arrives
from .routing import evidence_notes

#: Output formats use these names for their geometry or their row number.
_RESERVED_NAMES = ("geometry", "geom", "wkt", "fid")


def predict_pairs(
    contents: Contents, request: PairsRequest, models: Sequence[str] | None, driver: str | None
) -> PairsResult:
    scenario = apply_changes(contents, request.scenario, request.closed)
    closed = scenario.closed
    loaded, cannot_follow = scenario.models(models)
    demand = read_demand(contents, request, driver=driver, uses_drivers=True, spreads_zones=False)
    demand.notes += evidence_notes(contents)
    demand.notes += driver_notes(contents, demand.queries.driver, loaded.values())
    demand.apply(scenario)
    demand.notes += cannot_follow.values()

    lines: list[Ragged] = []
    tables: list[pd.DataFrame] = []
    for name, model in loaded.items():
        rows, stage = demand.routable, f"Routing by {registry.title(name)}"
        queries = open_directions(demand.queries.take(rows), closed)
        routes, log_probability = model.routes_and_log_probabilities(
            queries, closed, stage=stage, progress=request.progress
        )
        if not tables:  # Whether a way exists does not depend on the model, so check once.
            _rule_out_without_way(scenario, demand, rows[~arrives(queries, routes)])
        kept = np.flatnonzero((demand.reason[rows] == Reason.NONE) & (routes.lengths > 0))
        rows, queries, routes = rows[kept], queries.take(kept), routes.take(kept)
        figures = RouteFigures(scenario, queries, routes)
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
            "probability": np.exp(log_probability[kept]),
            "travel_time_s": figures.time_s,
            "time_low_s": low_s,
            "time_high_s": high_s,
            "fewest_trips": figures.fewest_trips,
        }
        lines.append(figures.lines)
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables, ignore_index=True)
    own, notes = _own_columns(demand, table.columns)
    demand.notes += notes
    table = table.join(own.iloc[table["row"] - 1].reset_index(drop=True))
    return demand.result(Ragged.concatenate(lines), table, request)


def _rule_out_without_way(scenario: Scenario, demand: Demand, rows: Ints) -> None:
    """Rule out the rows with no shortest path. A model's own search may fail where one exists."""

    def has_way(on: Scenario, rows: Ints) -> Bools:
        queries = open_directions(demand.queries.take(rows), on.closed)
        return on.model("shortest").routes(queries, on.closed).lengths > 0

    failed = rows[~has_way(scenario, rows)]
    if not scenario.is_unchanged:
        demand.rule_out(failed[has_way(scenario.before, failed)], Reason.CUT_OFF)
    demand.rule_out(failed, Reason.NO_WAY)


def _own_columns(demand: Demand, fields: Iterable[str]) -> tuple[pd.DataFrame, list[str]]:
    """The user's columns, with names and types that every format can write beside `fields`.

    A name that is taken, ignoring case, gets the prefix `pair_`, and a note says so.
    """
    columns = demand.columns
    # Leave out a column that only repeats the field `row` or `count`.
    row = np.arange(len(columns)) + 1
    for name, numbers in [("count", demand.count), *((each, row) for each in ROW_NUMBER)]:
        if name in columns and (pd.to_numeric(columns[name], "coerce") == numbers).all():
            columns = columns.drop(columns=name)
    taken = {*fields, *_RESERVED_NAMES}
    given = {str(name).lower() for name in columns}
    own, renamed = {}, []
    for name, values in columns.items():
        field = str(name)
        while (
            not field or field.lower() in taken or (field != str(name) and field.lower() in given)
        ):
            field = f"pair_{field}"
        taken.add(field.lower())
        if field != str(name):
            renamed.append(f"'{name}' is {field}")
        # Lists, bytes, durations and mixed values become text. So do times with a zone, which
        # Arrow cannot write as text on Windows, for want of a time zone database.
        is_kept = values.dtype.kind in "biufM" and not isinstance(values.dtype, pd.DatetimeTZDtype)
        own[field] = values if is_kept else values.astype("string")
    note = f"Columns of the pairs were renamed, as their names are taken: {', '.join(renamed)}."
    return pd.DataFrame(own, index=columns.index), [note] if renamed else []
