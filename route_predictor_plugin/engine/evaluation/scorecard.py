"""Every model against the test trips."""

from typing import Any, cast

import pandas as pd

from ..core.answers import ModelScores, Scorecard
from ..core.errors import InputError
from ..core.progress import Progress
from ..models import registry
from ..models.choice.model import Choice
from ..storage.contents import Contents
from .groups import by_length, by_novelty, by_popularity, majority_route
from .intervals import Bootstrap
from .learning_curve import learning_curve
from .scoring import MEASURES, PlaceScores, Scored, best_model, place_scores, scored_trips, scores
from .verdict import difference, has_verdict, verdict


def all_place_scores(contents: Contents, progress: Progress) -> dict[str, PlaceScores]:
    if not len(scored_trips(contents, "test")):
        raise InputError("This study has no whole test trip to score against; add more GPS.")
    names = registry.trained_searches(contents)
    return {name: place_scores(contents, name, progress) for name in names}


def scorecard(contents: Contents, progress: Progress) -> Scorecard:
    scored = all_place_scores(contents, progress)
    best = best_model(contents, scored, from_places=True)
    network, train, test = contents.network, contents.side("train"), scored_trips(contents, "test")
    groups = {
        "length": by_length(test.length_m(network)),
        "popularity": by_popularity(contents.observed.trips, train, test),
        "novelty": by_novelty(network, train, test),
    }
    groups = {kind: group.remove_unused_categories() for kind, group in groups.items()}
    bootstrap = Bootstrap(test.table)
    models = {
        name: _model_scores(
            contents, name, scores(contents, name, progress), scored[best], groups, bootstrap
        )
        for name in scored
    }
    histograms = (registry.facts(contents, name).get("time_differences") for name in scored)
    return Scorecard(
        models=models,
        best=best,
        verdict=verdict(contents, scored, best, bootstrap),
        test_trips=len(test),
        groups={kind: group.value_counts().to_dict() for kind, group in groups.items()},
        majority_route=contents.once("majority", lambda: majority_route(network, train)),
        time_differences=next(filter(None, histograms), {}),
        learning_curve=learning_curve(contents),
        skipped=registry.skipped(contents),
    )


def _model_scores(
    contents: Contents,
    name: str,
    from_roads: Scored,
    best: PlaceScores,
    groups: dict[str, pd.Categorical],
    bootstrap: Bootstrap,
) -> ModelScores:
    scored, facts = place_scores(contents, name), registry.facts(contents, name)
    test, means, against_best = scored.test, from_roads.test.mean().to_dict(), None
    if scored is not best:
        against_best = difference(test["f1"], best.test["f1"], bootstrap, has_verdict(best))
    # The greedy search shares NeuroMLR's weights, so its curve and notes are not shown twice.
    has_own_weights = registry.trained_as(name) == name
    return ModelScores(
        title=registry.title(name),
        **{each: means[each] for each in (*MEASURES, "arrived", "distance_left_m")},
        intervals={each: bootstrap.interval(from_roads.test[each]) for each in MEASURES},
        from_places=test.mean().to_dict(),
        from_places_intervals={each: bootstrap.interval(test[each]) for each in MEASURES},
        by_count={each: means[f"by_count_{each}"] for each in MEASURES},
        without_ends={each: means[f"without_ends_{each}"] for each in MEASURES},
        validation_f1=float(scored.validation["f1"].mean()) if len(scored.validation) else None,
        against_best=against_best,
        groups={
            kind: list(test["f1"].groupby(group, observed=True).mean())
            for kind, group in groups.items()
        },
        training_s=facts.get("training_s", 0.0),
        device=facts.get("device", "CPU"),
        curve=facts.get("curve", []) if has_own_weights else [],
        notes=facts.get("notes", []) if has_own_weights else [],
        learned=_learned(contents, name),
    )


def _learned(contents: Contents, name: str) -> list[dict[str, Any]]:
    """What a route-choice model learned. The weights of the other models have no plain meaning."""
    if not name.startswith("choice"):
        return []
    model = cast(Choice, registry.load(contents, name))
    return [row._asdict() for row in model.learned()]
