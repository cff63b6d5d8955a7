"""NeuroMLR's training beside the plain method: `python -m benchmarks.training STUDY`.

It needs only a study folder and the engine's training libraries, so it runs on a bare GPU server.
"""

import argparse
import json
import shutil
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numba
import torch

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.evaluation.scoring import scored_trips
from route_predictor_plugin.engine.models import registry
from route_predictor_plugin.engine.models.base import Model, Queries, Training
from route_predictor_plugin.engine.models.devices import choose_device, device_name, torch_threads
from route_predictor_plugin.engine.models.neuromlr.model import NeuroMLR
from route_predictor_plugin.engine.models.neuromlr.net import Variant
from route_predictor_plugin.engine.models.neuromlr.trainer import Dataset, Trainer
from route_predictor_plugin.engine.routes.overlap import overlap
from route_predictor_plugin.settings import TrainSettings

from .plain_neuromlr import PlainNeuroMLR

_WARM_STEPS, _TIMED_STEPS = 5, 40


def against_plain(study: Study, *, to_the_end: bool) -> dict[str, float | str]:
    """On one core, or on the GPU. `to_the_end` also trains the plain method for all its epochs."""
    training, device = registry.training_of(study.contents, TrainSettings()), choose_device()
    with torch_threads(1), patch.object(numba.config, "NUMBA_NUM_THREADS", 1):
        torch.manual_seed(0)
        trainer = Trainer(Dataset.of(training, Variant()), training.settings, Variant(), device)
        ours = _trips_per_s(_steps(trainer, len(training.train)))
        plain = _trips_per_s(PlainNeuroMLR(training, device).batches())
        figures = {"device": device_name(device), "trips/s": ours, "plain trips/s": plain}
        figures["faster per epoch"] = ours / plain
        return figures | (_race(study, training, device) if to_the_end else {})


def to_the_scores(study: Study) -> dict[str, float]:
    """Train and score NeuroMLR with default settings and all cores, in a copy of the study."""
    with TemporaryDirectory() as scratch:
        copy = Study(shutil.copytree(study.folder, Path(scratch, "study")))
        began_s = time.perf_counter()
        copy.train(models=["neuromlr"])
        all_s, scores = time.perf_counter() - began_s, copy.evaluate().models["neuromlr"]
        model = registry.load(copy.contents, "neuromlr")
        queries = Queries.of(scored_trips(copy.contents, "test"))
        model.routes(queries.take(slice(100)))
        began_s = time.perf_counter()
        model.routes(queries)
        routes_per_s = len(queries) / (time.perf_counter() - began_s)
    figures = {"training s": scores.training_s, "with scoring s": all_s, "routes/s": routes_per_s}
    return figures | {"test F1": 100 * scores.f1}


def _race(study: Study, training: Training, device: torch.device) -> dict[str, float]:
    """Train both to the end, and score both on the validation trips."""
    validation = scored_trips(study.contents, "validation")

    def f1(model: Model) -> float:
        routes = model.routes(Queries.of(validation))
        return 100 * float(overlap(routes, validation.roads, training.network.length_m).f1.mean())

    began_s, plain = _now_s(), PlainNeuroMLR(training, device)
    sum(plain.batches())
    figures = {"plain s": _now_s() - began_s, "plain F1": f1(plain)}
    began_s = _now_s()
    weights = NeuroMLR.fit(training)
    figures["s"] = _now_s() - began_s
    figures["F1"] = f1(NeuroMLR(training.network, training.observed, weights))
    return figures | {"faster in all": figures["plain s"] / figures["s"]}


def _steps(trainer: Trainer, trips: int) -> Iterator[float]:
    """Train, and after each step give the number of trips that its batch amounts to."""
    for _ in range(_WARM_STEPS + _TIMED_STEPS):
        trainer.step()
        yield trips * trainer.train.size / trainer.train.decisions


def _trips_per_s(steps: Iterator[float]) -> float:
    sum(islice(steps, _WARM_STEPS))
    began_s = _now_s()
    return sum(islice(steps, _TIMED_STEPS)) / (_now_s() - began_s)


def _now_s() -> float:
    """The clock, once the GPU has caught up; on a CPU, the time of the one core that works."""
    if not torch.accelerator.is_available():
        return time.process_time()
    torch.accelerator.synchronize()
    return time.perf_counter()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--to-the-end", action="store_true", help="also train both to the end")
    parser.add_argument("--scores", action="store_true", help="also train and score by default")
    given = parser.parse_args()
    opened = Study(given.study)
    scored = to_the_scores(opened) if given.scores else {}
    print(json.dumps(scored | against_plain(opened, to_the_end=given.to_the_end), indent=1))
