"""What more trips would bring: route choice, fitted on fewer trips and scored on validation."""

import math
from typing import Any

import numpy as np

from ...settings import TrainSettings
from ..core.progress import Progress
from ..models import registry
from ..models.base import Queries
from ..models.choice.model import Choice
from ..routes.overlap import overlap
from ..storage.contents import Contents
from ..storage.folder import Part, Writer
from .scoring import place_scores, scored_trips

_PART = "learning-curve"
_MIN_VALIDATION_TRIPS = 10  #: With fewer, the curve would be noise.
_MAX_VALIDATION_TRIPS = 500
_SAMPLE_SIZES = (10, 30, 100, 300, 1000)
#: A fit takes longer on a larger network, and with more trips. These two keep the curve to seconds.
_MAX_FITS_TIMES_ROADS = 40_000
_MAX_TRIPS_TIMES_ROADS = 12_000_000


def learning_curve(contents: Contents) -> list[dict[str, Any]]:
    """The stored points, each with its number of training `trips` and its `f1`; or none."""
    return contents.parts[_PART].facts["points"] if _PART in contents.parts else []


def needs_learning_curve(contents: Contents) -> bool:
    return (
        "choice" in registry.trained(contents)
        and _PART not in contents.parts
        and len(contents.side("train")) > 0
        and len(scored_trips(contents, "validation")) >= _MIN_VALIDATION_TRIPS
    )


def draft_learning_curve(writer: Writer, contents: Contents, progress: Progress) -> Part:
    """The curve runs from no trips, over up to two samples of them, to all."""
    network, validation = contents.network, scored_trips(contents, "validation")
    rows = np.arange(0, len(validation), math.ceil(len(validation) / _MAX_VALIDATION_TRIPS))
    validation = validation.take(rows)
    queries = Queries.between_places(network, validation)
    seed = registry.facts(contents, "choice").get("settings", {}).get("seed", 0)
    training = registry.training_of(contents, TrainSettings(seed=seed))
    sizes, points = _sample_sizes(len(training.train), network.roads), []
    for done, trips in enumerate(sizes):
        progress("Measuring what more trips would bring", done / len(sizes))
        model = Choice(network, contents.observed, Choice.fit(training.sample(trips)))
        f1 = overlap(model.routes(queries), validation.roads, network.length_m).f1
        points.append({"trips": trips, "f1": float(f1.mean())})
    f1 = place_scores(contents, "choice").validation["f1"].to_numpy()[rows]
    points.append({"trips": len(training.train), "f1": float(f1.mean())})
    part = writer.draft(_PART, registry.source_part(contents, "choice"))
    part.facts["points"] = points
    return part


def _sample_sizes(trips: int, roads: int) -> list[int]:
    """0, the largest round number up to half of the trips, and a tenth of that."""
    most = min(trips / 2, _MAX_TRIPS_TIMES_ROADS / roads)
    largest = max((size for size in _SAMPLE_SIZES if size <= most), default=0)
    sizes = [size for size in (largest, largest // 10) if size in _SAMPLE_SIZES]
    return sorted([0, *sizes[: _MAX_FITS_TIMES_ROADS // roads]])
