"""How improbable each driven route is, allowing for its length."""

import numpy as np
import pandas as pd

from ..core.arrays import Floats
from ..core.progress import Progress, silent
from ..routes.routes import Routes
from ..storage.contents import Contents
from .routing import choice_model

_BASELINE_TRIPS = 4000  #: The training trips that set the usual surprise for each length.
_TRIPS_PER_BIN = 50
_MOST_BINS = 20


def unusualness(contents: Contents, routes: Routes, progress: Progress = silent) -> pd.DataFrame:
    """Each route's `surprise` (its negative log-likelihood, in nats) and its `score`.

    score = (1 + surprise) / (1 + the median surprise of training trips of the same length)
    """
    model, network = choice_model(contents), contents.network
    baseline = contents.side("train").sample(_BASELINE_TRIPS)
    # One call for both, so that the network is factorised once.
    both = model.neg_log_likelihood(Routes.concatenate([routes, baseline]), progress)
    surprise, baseline_surprise = np.split(both, [len(routes)])
    usual = _median_at(routes.length_m(network), baseline.length_m(network), baseline_surprise)
    return pd.DataFrame({"score": (1 + surprise) / (1 + usual), "surprise": surprise})


def _median_at(length_m: Floats, baseline_m: Floats, baseline_surprise: Floats) -> Floats:
    """Interpolate between the medians of equally full bins of the baseline's lengths."""
    count = np.clip(len(baseline_m) // _TRIPS_PER_BIN, 1, _MOST_BINS)
    bins = np.array_split(np.argsort(baseline_m), count)
    medians_m = [np.median(baseline_m[rows]) for rows in bins]
    medians = [np.median(baseline_surprise[rows]) for rows in bins]
    # Beyond the longest bin, the surprise grows in proportion to the length.
    return np.interp(length_m, medians_m, medians) * np.maximum(length_m / medians_m[-1], 1)
