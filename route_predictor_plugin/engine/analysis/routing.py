"""Loads the models that a request names, and picks the best of them."""

from collections.abc import Collection, Sequence

from ..core.errors import InputError
from ..evaluation.scoring import has_place_scores, is_scored, place_scores
from ..models import registry
from ..models.base import Model
from ..models.choice.model import Choice
from ..storage.contents import Contents


def load_models(contents: Contents, names: Sequence[str] | None) -> dict[str, Model]:
    """The named models, in that order; or, for None, all that are trained."""
    if names is None:
        names = registry.trained(contents)
    elif isinstance(names, str):
        names = names.split(",")
    models = {}
    for name in (str(each).strip().lower() for each in names):
        if name in models:
            raise InputError(f"The model '{name}' is named twice; name each model once.")
        models[name] = registry.load(contents, name)
    if not models:
        raise InputError("No model is chosen; name at least one, or leave the option out for all.")
    return models


def choice_model(contents: Contents) -> Choice:
    model = registry.load(contents, "choice") if "choice" in registry.trained(contents) else None
    if not isinstance(model, Choice):
        raise InputError("This needs the route-choice model; train it first.")
    return model


def best_model(contents: Contents, names: Collection[str]) -> str:
    """The model with the highest validation F1; route choice if there are no validation scores."""
    f1 = {name: _validation_f1(contents, name) for name in names if is_scored(contents, name)}
    if any(f1.values()):
        return max(f1, key=f1.__getitem__)
    return "choice" if "choice" in names else next(iter(names))


def _validation_f1(contents: Contents, name: str) -> float:
    """The summed F1 of the validation trips: from two places, or from two roads in format 1."""
    part = contents.parts[f"scores-{name}"]

    def total() -> float:
        if has_place_scores(contents, name):
            return place_scores(contents, name).validation["f1"].sum()
        return part.table("validation")["f1"].sum()

    return contents.once(("validation F1", name), total, part.version)


def evidence_notes(contents: Contents) -> list[str]:
    if contents.observed.trips.any():
        return []
    return [
        "This study has no local evidence: it holds no training trip, so the answers rest on"
        " costs that are typical of other cities. Add GPS to learn how people travel here."
    ]
