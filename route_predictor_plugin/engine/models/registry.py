"""Finds each model by its name, and stores and loads its weights."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from ...settings import MODELS, TrainSettings
from ..core.errors import InputError
from ..storage.folder import Part, Writer
from .base import Model, Training, Weights

if TYPE_CHECKING:
    from ..storage.contents import Contents


class Entry(NamedTuple):
    """How to make one of `settings.MODELS`."""

    path: str  #: Its module and class. It is imported only when needed, as torch is slow to load.
    options: Mapping[str, Any] = {}  #: Keyword arguments of the class's `fit`.
    settings: tuple[str, ...] = ()  #: The fields of `TrainSettings` that its training uses.
    min_trips: int = 20  #: With fewer training trips, it is skipped.


_NEUROMLR, _GREEDY = "neuromlr.model.NeuroMLR", "neuromlr.model.Greedy"
_GREEDY_SUFFIX = "-greedy"


def _neuromlr(**options: bool) -> Entry:
    return Entry(_NEUROMLR, options, ("device", "effort", "seed"))


REGISTRY = {
    "shortest": Entry("shortest.Shortest", min_trips=0),
    "quickest": Entry("quickest.Quickest"),
    "choice": Entry("choice.model.Choice", {}, ("seed",), min_trips=0),
    "choice-features": Entry("choice.model.Choice", {"local": False}, ("seed",), min_trips=0),
    "br2": Entry("br2.model.BR2"),
    "br2-no-time": Entry("br2.model.WithoutTemporalDependency"),
    "pooled": Entry("br2.model.Pooled"),
    "map2r": Entry("br2.model.MaP2R"),
    "item-based": Entry("br2.model.ItemBased"),
    "neuromlr": _neuromlr(),
    "neuromlr-attention": _neuromlr(attention=True),
    "neuromlr-no-lipschitz": _neuromlr(lipschitz=False),
    "neuromlr-no-gcn": _neuromlr(gcn=False),
    "neuromlr-no-traffic": _neuromlr(traffic=False),
}


def searches(name: str) -> list[str]:
    """The names under which one trained model answers: NeuroMLR has a second, greedy search."""
    return [name, name + _GREEDY_SUFFIX] if REGISTRY[name].path == _NEUROMLR else [name]


def trained_as(name: str) -> str:
    """The model whose weights this name uses."""
    return name.removesuffix(_GREEDY_SUFFIX)


def title(name: str) -> str:
    if name.endswith(_GREEDY_SUFFIX):
        return f"{MODELS[trained_as(name)]}, greedy"
    return MODELS[name]


def trained(contents: "Contents") -> list[str]:
    """The models that can answer now. The shortest path always can."""
    return [name for name in MODELS if name == "shortest" or weights_part(contents, name)]


def trained_searches(contents: "Contents") -> list[str]:
    """Every name that can be asked for a route now."""
    return [each for model in trained(contents) for each in searches(model)]


def skipped(contents: "Contents") -> list[str]:
    """A sentence for each model that the last training skipped."""
    return contents.parts["skipped"].facts["sentences"] if "skipped" in contents.parts else []


def draft_skipped(writer: Writer, sentences: list[str]) -> Part:
    part = writer.draft("skipped", writer.parts["routes"])
    part.facts["sentences"] = sentences
    return part


def weights_part(contents: "Contents", name: str) -> Part | None:
    return contents.parts.get(f"model-{trained_as(name)}")


def source_part(contents: "Contents", name: str) -> Part:
    """The part that a model's answers depend on: its weights, or the routes if it has none."""
    return weights_part(contents, name) or contents.parts["routes"]


def facts(contents: "Contents", name: str) -> dict[str, Any]:
    """`Weights.facts` of a stored model, without loading it; empty if it is not trained."""
    part = weights_part(contents, name)
    return part.facts if part else {}


def training_of(
    contents: "Contents",
    settings: TrainSettings,
    progress: Callable[..., None] = lambda *_: None,
) -> Training:
    sides = contents.side("train"), contents.side("validation")
    mode = contents.facts["settings"].get("mode", "car")
    return Training(contents.network, contents.observed, *sides, settings, progress, mode)


def fit(name: str, training: Training) -> Weights:
    return _class(REGISTRY[name].path).fit(training, **REGISTRY[name].options)


def draft_weights(writer: Writer, name: str, weights: Weights) -> Part:
    part = writer.draft(f"model-{name}", writer.parts["routes"])
    part.save_arrays(weights.arrays)
    part.facts.update(weights.facts)
    return part


def load(contents: "Contents", name: str) -> Model:
    available = trained_searches(contents)
    if name not in available:
        raise InputError(
            f"This study has no model '{name}'; train it, or choose from {', '.join(available)}."
        )
    part = weights_part(contents, name)

    def make() -> Model:
        weights = Weights(part.arrays(), part.facts) if part else Weights()
        path = REGISTRY[name].path if name in REGISTRY else _GREEDY
        return _class(path)(contents.network, contents.observed, weights)

    return contents.once(("model", name), make, part.version if part else "")


def _class(path: str) -> type[Model]:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f".{module}", __package__), name)
