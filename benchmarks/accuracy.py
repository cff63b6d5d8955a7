"""Route accuracy on the test trips, with the ablations of both papers."""

from typing import Any

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.evaluation.intervals import Bootstrap
from route_predictor_plugin.engine.evaluation.scoring import scored_trips, scores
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
        row = {each: 100 * getattr(model, each) for each in ("precision", "recall", "f1")}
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
    return {"models": rows, "f1 by group": groups, "majority route": card.majority_route}


def _parent(name: str) -> str:
    """The model that a variant or a rival is compared with."""
    return "br2" if name in _COUNTING else name.partition("-")[0]
