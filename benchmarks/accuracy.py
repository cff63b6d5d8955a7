"""Route accuracy on the test trips, with the ablations of both papers.

`python -m benchmarks.accuracy STUDY` trains the default models anew, and prints their figures as
JSON. It needs no geometry library, so it runs on a bare GPU server.
"""

import json
import sys
from typing import Any

import numpy as np

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.core.arrays import Floats
from route_predictor_plugin.engine.evaluation import expected
from route_predictor_plugin.engine.evaluation.intervals import Bootstrap
from route_predictor_plugin.engine.evaluation.scoring import (
    MEASURES,
    place_scores,
    scored_trips,
    scores,
)
from route_predictor_plugin.engine.models import registry
from route_predictor_plugin.engine.models.base import Queries
from route_predictor_plugin.engine.storage.contents import Contents
from route_predictor_plugin.settings import MODELS, TrainSettings

from .cities import Cities, with_models

_NEUROMLR = [name for name in MODELS if name.startswith("neuromlr")]
_COUNTING = ("pooled", "br2-no-time", "map2r", "item-based")


def fixed_routes(cities: Cities, city: str) -> dict[str, Any]:
    """The default models with default settings, and the rivals of BR²."""
    models = (*TrainSettings().models, "choice-features", *_COUNTING)
    return _table(with_models(cities.fixed(city), models))


def matched_routes(cities: Cities, city: str) -> dict[str, Any]:
    """NeuroMLR's ablations, on routes that have the times which traffic and speeds need."""
    models = ("quickest", "choice", "br2", *_NEUROMLR)
    return _table(with_models(cities.matched(city), models))


def _table(study: Study) -> dict[str, Any]:
    card, contents = study.evaluate(), study.contents
    bootstrap, rows = Bootstrap(scored_trips(contents, "test").table), {}
    for name, model in card.models.items():
        row = {f"{each} from places": 100 * model.from_places[each] for each in MEASURES}
        row |= {each: 100 * getattr(model, each) for each in MEASURES}
        row["±"] = 50 * (model.intervals["f1"][1] - model.intervals["f1"][0])
        row["f1 without ends"] = 100 * model.without_ends["f1"]
        row |= {"arrived": 100 * model.arrived, "left_m": model.distance_left_m}
        if (parent := _parent(name)) != name:
            gaps = 100 * (scores(contents, name).test["f1"] - scores(contents, parent).test["f1"])
            low, high = bootstrap.interval(gaps)
            row["against its parent"] = f"{gaps.mean():+.1f} ({low:+.1f} to {high:+.1f})"
        rows[name] = row
    defaults = [name for name in ("shortest", *TrainSettings().models) if name in card.models]
    groups = {
        label: {"trips": trips}
        | {name: 100 * (card.models[name].groups[kind][place] or 0) for name in defaults}
        for kind, sizes in card.groups.items()
        for place, (label, trips) in enumerate(sizes.items())
    }
    tables = {"models": rows, "f1 from places by group": groups}
    tables["expected against real"] = _expected_against_real(contents)
    curve = {str(point["trips"]): 100 * point["f1"] for point in card.learning_curve}
    return tables | {"majority route": card.majority_route, "learning curve": curve}


def _expected_against_real(contents: Contents) -> dict[str, Any]:
    """The mean gap over deciles, in points, on the test trips from two places."""
    network = contents.network
    queries = Queries.between_places(network, scored_trips(contents, "test"))
    use = expected.road_use_model(contents).road_uses(queries, np.zeros(network.roads, bool))
    rows = {}
    for name in registry.trained_searches(contents):
        real = place_scores(contents, name)
        raw = expected.expected_overlap(real.test_routes, use, network.length_m)
        variants = {"": expected.corrected(contents, name, raw), ", uncorrected": raw}
        rows[name] = {
            measure + label: _decile_gap(values, real.test[measure].to_numpy())
            for label, variant in variants.items()
            for measure, values in variant._asdict().items()
        }
    return rows


def _decile_gap(stated: Floats, real: Floats) -> float:
    deciles = np.array_split(np.argsort(stated, kind="stable"), 10)
    return 100 * float(np.mean([abs((stated - real)[rows].mean()) for rows in deciles]))


def _parent(name: str) -> str:
    """The model that a variant or a rival is compared with."""
    return "br2" if name in _COUNTING else name.partition("-")[0]


if __name__ == "__main__":
    figures = _table(Study(sys.argv[1]).train())
    print(json.dumps(figures, indent=1))
