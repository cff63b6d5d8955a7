"""Says in words which model to trust, and only as far as the test trips show it."""

from typing import Literal

import numpy as np
import pandas as pd

from ..core.answers import Difference
from ..core.arrays import Bools
from ..models.registry import title
from ..storage.contents import Contents
from .groups import NEAR_M, count_pairs, repeats_training
from .intervals import Bootstrap
from .scoring import PlaceScores, scored_trips

MIN_TEST_TRIPS = 30
MIN_GROUP_TRIPS = 5  #: Smaller groups are not reported: they could reveal one trip's score.
_MIN_NEW_PAIRS = 30
_LARGE_F1_GAP = 0.1


def has_verdict(scored: PlaceScores) -> bool:
    return len(scored.test) >= MIN_TEST_TRIPS and len(scored.validation) > 0


def difference(
    f1: pd.Series, best_f1: pd.Series, bootstrap: Bootstrap, has_enough_trips: bool = True
) -> Difference:
    """Compare a model with the best one, given the F1 of both on each trip."""
    gaps = f1 - best_f1
    low, high = bootstrap.interval(gaps)
    result: Literal["better", "worse", "tie", "too few trips"] = "tie"
    if not has_enough_trips:
        result = "too few trips"
    elif low > 0:
        result = "better"
    elif high < 0:
        result = "worse"
    return Difference(float(gaps.mean()), (low, high), result == "tie", result)


def verdict(
    contents: Contents, scored: dict[str, PlaceScores], best: str, bootstrap: Bootstrap
) -> str:
    """`best` is the model that did best on validation; `bootstrap` resamples the test trips."""
    network, test = contents.network, scored_trips(contents, "test")
    if not has_verdict(scored[best]):
        return (
            f"Too few held-out trips for a verdict: it takes {MIN_TEST_TRIPS} test trips and at"
            f" least one validation trip, and this study has {len(test):,} and"
            f" {len(scored[best].validation):,}. Add more GPS."
        )
    if len(scored) == 1:
        return "No model is trained yet, so only the shortest path is scored."
    f1 = pd.DataFrame({name: each.test["f1"] for name, each in scored.items()})
    is_repeat = contents.once(
        "repeats training", lambda: repeats_training(network, contents.side("train"), test)
    )
    new = test.take(np.flatnonzero(~is_repeat))
    new_pairs = count_pairs(network, new)

    sentences = [
        f"{title(best)} did best on validation. From two places, as a click asks, it has F1"
        f" {f1[best].mean():.1%} on {len(test):,} test trips.",
        _repeated_against_new(f1[best], is_repeat),
    ]
    rival, gap = _closest_rival(f1, best, bootstrap)
    if gap.result == "tie":
        sentences.append(f"On the test trips it ties with {rival}: the difference could be chance.")
    elif gap.result == "better":
        sentences.append(
            f"But on the test trips {rival} beats it by {_points(gap)}, so neither is clearly"
            " better."
        )
    elif new_pairs < _MIN_NEW_PAIRS:
        sentences.append(f"It beats the next, {rival}, by {_points(gap)}.")
    else:
        new_rival, new_gap = _closest_rival(f1[~is_repeat], best, Bootstrap(new.table))
        if new_gap.result == "worse":
            sentences.append(f"Trust it: it beats the next, {rival}, by {_points(gap)}.")
        else:
            sentences.append(
                f"It beats the next, {rival}, by {_points(gap)}, but on new trips alone it is not"
                f" clearly better than {new_rival}."
            )
    if new_pairs < _MIN_NEW_PAIRS:
        sentences.append(
            f"These scores may not hold for new trips: it takes {_MIN_NEW_PAIRS} origin–destination"
            f" pairs that training did not see to tell, and the test trips have {new_pairs}. Add"
            " GPS of other journeys, or split by driver."
        )
    if not bootstrap.is_by_driver:
        sentences.append("With so few known drivers, this may not hold for others.")
    return " ".join(filter(None, sentences))


def _repeated_against_new(f1: pd.Series, is_repeat: Bools) -> str:
    """A sentence with the F1 of both kinds of trip if they differ much; otherwise empty."""
    repeated, new = f1[is_repeat], f1[~is_repeat]
    if min(len(repeated), len(new)) < MIN_GROUP_TRIPS:
        return ""
    if abs(repeated.mean() - new.mean()) < _LARGE_F1_GAP:
        return ""
    return (
        f"That is {repeated.mean():.1%} on the {len(repeated):,} that repeat a training trip's"
        f" origin and destination (to about {NEAR_M:.0f} m), and {new.mean():.1%} on the"
        f" {len(new):,} new ones."
    )


def _closest_rival(f1: pd.DataFrame, best: str, bootstrap: Bootstrap) -> tuple[str, Difference]:
    """The title of the other model with the highest F1, and how it compares with the best."""
    rival = f1.drop(columns=best).mean().idxmax()
    return title(rival), difference(f1[rival], f1[best], bootstrap)


def _points(gap: Difference) -> str:
    low, high = sorted(abs(100 * end) for end in gap.interval)
    return f"{abs(100 * gap.f1):.1f} points (95% interval {low:.1f} to {high:.1f})"
