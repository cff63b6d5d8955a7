"""Loads the models that a request names, and asks them for routes."""

from collections.abc import Sequence

from ..core.arrays import Bools, Ragged
from ..core.errors import InputError
from ..core.progress import Progress, silent
from ..models import registry
from ..models.base import Model, Queries
from ..models.choice.model import Choice
from ..models.shortest import Shortest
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


def routes_by(
    model: Model,
    queries: Queries,
    shortest: Ragged,
    closed: Bools,
    stage: str = "",
    progress: Progress = silent,
) -> Ragged:
    """A model's routes, without searching again for the shortest paths that are already known.

    `shortest` has one non-empty route for each query, found with the same closed roads.
    """
    if isinstance(model, Shortest):
        return shortest
    queries = queries.with_shortest_paths(shortest, closed)
    return model.routes(queries, closed, stage=stage, progress=progress)
