"""Layers made from answers, such as a prediction's routes, as `layers.py` declares them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from shapely import Polygon

from ...layers import ALTERNATIVES, ROAD_USE, ROUTES, LayerType
from ..core.answers import Prediction
from ..core.arrays import Ragged
from ..core.errors import InputError
from ..core.serialising import to_plain
from ..writing.geometry import layer_of_polygons
from ..writing.streams import Layer, layer_of_lines

_DTYPES = {
    "text": "str",
    "integer": "int64",
    "number": "float64",
    "boolean": "bool",
    "time": "datetime64[s]",
}


def answer_layer(layer_type: LayerType, answers: Iterable[Any]) -> Layer:
    """An answer is a dataclass, or the same in dicts and lists."""
    if layer_type.rows is None:
        raise TypeError(f"The layer {layer_type.name} does not travel inside an answer.")
    rows = [row for answer in answers for row in layer_type.rows(to_plain(answer))]
    table = pd.DataFrame(
        {
            name: pd.Series([row[name] for row in rows], dtype=_DTYPES[kind])
            for name, kind in layer_type.fields.items()
        }
    )
    if layer_type.geometry == "Polygon":
        rings = (row["polygon"] for row in rows)
        return layer_of_polygons(np.array([Polygon(each[0], each[1:]) for each in rings]), table)
    lines = Ragged.from_rows([row["line"] for row in rows], float)
    return layer_of_lines(lines._replace(values=lines.values.reshape(-1, 2)), table)


def routes_layer(predictions: Iterable[Prediction]) -> Layer:
    layer = answer_layer(ROUTES, predictions)
    if not layer.rows:
        raise InputError("There are no routes to export; predict some first.")
    return layer


def spread_layer(prediction: Prediction, name: str) -> Layer:
    types = {each.name: each for each in (ROAD_USE, ALTERNATIVES)}
    if name not in types:
        raise InputError(f"A prediction has no layer '{name}'; choose {' or '.join(types)}.")
    layer = answer_layer(types[name], [prediction])
    if not layer.rows:
        raise InputError(f"This prediction was made without {name}; predict with spread=True.")
    return layer
