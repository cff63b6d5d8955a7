"""Trains models one after another, and stores and scores each as soon as it is done."""

import time
from dataclasses import asdict
from pathlib import Path

from ...settings import MODELS, TrainSettings, describe
from ..core.errors import InputError
from ..core.progress import Progress
from ..evaluation.expected import draft_corrections
from ..evaluation.learning_curve import draft_learning_curve, needs_learning_curve
from ..evaluation.scoring import draft_scores, has_place_scores, scored_trips
from ..models import registry
from ..storage.contents import Contents
from ..storage.folder import Writer, writing


def train(folder: Path, settings: TrainSettings, progress: Progress) -> None:
    chosen = set(settings.models) - {"shortest"}
    if not chosen:
        raise InputError(
            "There is no model to train, as the shortest path needs no training and is always"
            " scored; name another model, such as choice."
        )
    with writing(folder) as writer:
        contents = Contents(writer.parts)
        skipped = _skipped(settings, len(contents.side("train")))
        waiting = chosen - skipped.keys()
        if not waiting:
            raise InputError(" ".join(skipped.values()))
        if settings.device not in ("auto", "cpu"):
            from ..models.devices import choose_device

            choose_device(settings.device)  # Refuse a bad device before any model is trained.
        if skipped or registry.skipped(contents):
            writer.commit(registry.draft_skipped(writer, list(skipped.values())))
        has_validation = len(scored_trips(contents, "validation")) > 0
        for name in MODELS:
            if name in waiting:
                _fit(writer, contents, name, settings, progress)
                waiting.remove(name)
            if name in registry.trained(contents.refreshed(writer.parts)):
                _score(writer, contents, name, progress)
                # The corrections depend on route choice, so they wait for it.
                if has_validation and "choice" not in waiting:
                    writer.commit(draft_corrections(writer, contents.refreshed(writer.parts)))
        if needs_learning_curve(contents.refreshed(writer.parts)):
            writer.commit(draft_learning_curve(writer, contents, progress))


def _skipped(settings: TrainSettings, trips: int) -> dict[str, str]:
    """A sentence for each chosen model that needs more training trips than the study has."""
    needed = {name: registry.REGISTRY[name].min_trips for name in settings.models}
    return {
        name: f"{MODELS[name]} was skipped: it needs at least {least} well-matched training trips,"
        f" and this study has {trips}; add more GPS."
        for name, least in needed.items()
        if trips < least
    }


def _score(writer: Writer, contents: Contents, name: str, progress: Progress) -> None:
    for search in registry.searches(name):
        if not has_place_scores(contents, search):
            writer.commit(*draft_scores(writer, contents, search, progress))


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
