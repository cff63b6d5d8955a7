"""Every model against the test trips, and a verdict that never calls a tie a win."""

import pandas as pd

from ..core.answers import Difference, ModelScores, Scorecard
from ..core.errors import InputError
from ..core.progress import Progress
from ..models import registry
from ..storage.contents import Contents
from .groups import by_length, by_novelty, by_popularity, majority_route
from .intervals import Bootstrap
from .scoring import MEASURES, Scored, scored_trips, scores

MIN_TEST_TRIPS = 30


def all_scores(contents: Contents, progress: Progress) -> dict[str, Scored]:
    if not len(scored_trips(contents, "test")):
        raise InputError("This study has no whole test trip to score against; add more GPS.")
    names = [each for model in registry.trained(contents) for each in registry.searches(model)]
    return {name: scores(contents, name, progress) for name in names}


def best_on_validation(scored: dict[str, Scored]) -> str:
    return max(scored, key=lambda name: scored[name].validation["f1"].sum())


def scorecard(contents: Contents, progress: Progress) -> Scorecard:
    scored = all_scores(contents, progress)
    best = best_on_validation(scored)
    network, train, test = contents.network, contents.side("train"), scored_trips(contents, "test")
    groups = {
        "length": by_length(test.length_m(network)),
        "popularity": by_popularity(contents.observed.trips, train, test),
        "novelty": by_novelty(network, train, test),
    }
    groups = {kind: group.remove_unused_categories() for kind, group in groups.items()}
    bootstrap = Bootstrap(test.table)
    models = {
        name: _model_scores(contents, name, each, scored[best], groups, bootstrap)
        for name, each in scored.items()
    }
    histograms = (registry.facts(contents, name).get("time_differences") for name in scored)
    return Scorecard(
        models=models,
        best=best,
        verdict=_verdict(models, best, len(test), bootstrap),
        test_trips=len(test),
        groups={kind: group.value_counts().to_dict() for kind, group in groups.items()},
        majority_route=contents.once("majority", lambda: majority_route(network, train)),
        time_differences=next(filter(None, histograms), {}),
    )


def _model_scores(
    contents: Contents,
    name: str,
    scored: Scored,
    best: Scored,
    groups: dict[str, pd.Categorical],
    bootstrap: Bootstrap,
) -> ModelScores:
    test, facts = scored.test, registry.facts(contents, name)
    means, against_best = test.mean().to_dict(), None
    if scored is not best:
        gaps = test["f1"] - best.test["f1"]
        low, high = bootstrap.interval(gaps)
        is_tie = low <= 0 <= high or len(test) < MIN_TEST_TRIPS
        against_best = Difference(float(gaps.mean()), (low, high), is_tie)
    is_trained_itself = registry.trained_as(name) == name
    return ModelScores(
        title=registry.title(name),
        **{each: means[each] for each in (*MEASURES, "arrived", "distance_left_m")},
        intervals={each: bootstrap.interval(test[each]) for each in MEASURES},
        by_count={each: means[f"by_count_{each}"] for each in MEASURES},
        without_ends={each: means[f"without_ends_{each}"] for each in MEASURES},
        validation_f1=float(scored.validation["f1"].mean()) if len(scored.validation) else None,
        against_best=against_best,
        groups={kind: list(test["f1"].groupby(group).mean()) for kind, group in groups.items()},
        training_s=facts.get("training_s", 0.0),
        device=facts.get("device", "CPU"),
        curve=facts.get("curve", []) if is_trained_itself else [],
        notes=facts.get("notes", []) if is_trained_itself else [],
    )


def _verdict(models: dict[str, ModelScores], best: str, trips: int, bootstrap: Bootstrap) -> str:
    if trips < MIN_TEST_TRIPS or models[best].validation_f1 is None:
        return (
            f"Too few held-out trips for a verdict: it takes {MIN_TEST_TRIPS} test trips and some"
            f" validation trips, and there are {trips} test trips. Add more GPS."
        )
    if len(models) == 1:
        return "No model is trained yet, so only the shortest path is scored."
    title = models[best].title
    verdict = (
        f"{title} did best on validation, with F1 {models[best].f1:.1%} on {trips:,} test trips."
    )
    rival = max((each for name, each in models.items() if name != best), key=lambda each: each.f1)
    gap = rival.against_best
    assert gap is not None
    low, high = sorted(abs(100 * end) for end in gap.interval)
    points = f"{abs(100 * gap.f1):.1f} points (95% interval {low:.1f} to {high:.1f})"
    if gap.is_tie:
        verdict += f" There it ties with {rival.title}: the difference could be chance."
    elif gap.f1 < 0:
        verdict += f" Trust it: it beats the next, {rival.title}, by {points}."
    else:
        verdict += f" But there {rival.title} beats it by {points}, so neither is clearly better."
    if not bootstrap.is_by_driver:
        verdict += " With so few known drivers, this may not hold for others."
    return verdict
