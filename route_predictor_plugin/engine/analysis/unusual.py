"""How improbable each driven route is, allowing for its length."""

import numpy as np
import pandas as pd

from ..core.arrays import Floats
from ..core.progress import Progress, silent
from ..routes.routes import Routes
from ..storage.contents import Contents
from .routing import choice_model

_TRIPS_PER_BIN, _MOST_BINS = 50, 20
_USUAL_TRIPS = 4000


def unusualness(contents: Contents, routes: Routes, progress: Progress = silent) -> pd.DataFrame:
    """Each route's `surprise`, and its `score`: that as a multiple of the usual for its length."""
    model, network = choice_model(contents), contents.network
    usual = contents.side("train").sample(_USUAL_TRIPS)
    # Together, so that the network is factorised once.
    both = model.neg_log_likelihood(Routes.concatenate([routes, usual]), progress)
    nats, usual_nats = np.split(both, [len(routes)])
    expected = _median_at(routes.length_m(network), usual_nats, usual.length_m(network))
    return pd.DataFrame({"score": (1 + nats) / (1 + expected), "surprise": nats})


def _median_at(length_m: Floats, usual_nats: Floats, usual_length_m: Floats) -> Floats:
    bins = np.array_split(
        np.argsort(usual_length_m), np.clip(len(usual_nats) // _TRIPS_PER_BIN, 1, _MOST_BINS)
    )
    middles_m, medians = (
        [np.median(each[rows]) for rows in bins] for each in (usual_length_m, usual_nats)
    )
    # Past the longest bin, the usual surprise grows in step with length.
    return np.interp(length_m, middles_m, medians) * np.maximum(length_m / middles_m[-1], 1)
