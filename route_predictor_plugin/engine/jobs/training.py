"""Trains models one after another, and stores and scores each as soon as it is done."""

import time
from dataclasses import asdict
from pathlib import Path

from ...settings import MODELS, TrainSettings, describe
from ..core.errors import InputError
from ..core.progress import Progress
from ..evaluation.scoring import draft_scores, is_scored
from ..models import registry
from ..storage.contents import Contents
from ..storage.folder import Writer, writing

MIN_TRAINING_TRIPS = 20


def train(folder: Path, settings: TrainSettings, progress: Progress) -> None:
    if not set(settings.models) - {"shortest"}:
        raise InputError(
            "There is no model to train, as the shortest path needs no training and is always"
            " scored; name another model, such as choice."
        )
    with writing(folder) as writer:
        contents = Contents(writer.parts)
        trips = len(contents.side("train"))
        if trips < MIN_TRAINING_TRIPS and settings.models != ("choice",):
            raise InputError(
                f"Training needs at least {MIN_TRAINING_TRIPS} well-matched training trips, and"
                f" this study has {trips}; add more GPS."
            )
        if settings.device not in ("auto", "cpu"):
            from ..models.devices import choose_device

            choose_device(settings.device)  # Refuse a bad device before any model is trained.
        for name in MODELS:
            if name in settings.models and name != "shortest":
                _fit(writer, contents, name, settings, progress)
            if name in registry.trained(contents.refreshed(writer.parts)):
                for search in registry.searches(name):
                    if not is_scored(contents, search):
                        writer.commit(draft_scores(writer, contents, search, progress))


def _fit(
    writer: Writer, contents: Contents, name: str, settings: TrainSettings, progress: Progress
) -> None:
    def report(fraction: float, detail: str = "") -> None:
        progress(f"Training {MODELS[name]} {detail}".strip(), fraction)

    report(0.0)
    training = registry.training_of(contents, settings, report)
    began = time.monotonic()
    weights = registry.fit(name, training)
    weights.facts.update(training_s=time.monotonic() - began, settings=asdict(settings))
    weights.facts["notes"] = [*weights.facts.get("notes", []), *_unused_settings(settings)]
    writer.commit(registry.draft_weights(writer, name, weights))


def _unused_settings(settings: TrainSettings) -> list[str]:
    """A note for each setting that is not at its default, and that none of the models uses."""
    used = {"models"}.union(*(registry.REGISTRY[name].settings for name in settings.models))
    return [
        f"The setting {each.name} ({getattr(settings, each.name)}) had no effect: none of the"
        " models that were trained uses it."
        for each in describe(TrainSettings)
        if each.name not in used and getattr(settings, each.name) != each.default
    ]
