"""Loads the models that a request names."""

from collections.abc import Sequence

from ..core.errors import InputError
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


def evidence_notes(contents: Contents) -> list[str]:
    if contents.observed.trips.any():
        return []
    return [
        "This study has no local evidence: it holds no training trip, so the answers rest on"
        " costs that are typical of other cities. Add GPS to learn how people travel here."
    ]
