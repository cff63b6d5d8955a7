"""Layers made from answers, such as a prediction's routes, as `layers.py` declares them."""

import os
from collections.abc import Iterable
from typing import TypeVar

import numpy as np
import pandas as pd
from shapely import MultiPolygon

from ...layers import ALTERNATIVES, ROAD_USE, ROUTES, Answer, LayerType
from ..core.answers import Prediction
from ..core.arrays import Ragged
from ..core.errors import InputError
from ..core.serialising import to_plain
from ..writing.geometry import layer_of_polygons
from ..writing.outputs import Output
from ..writing.streams import Layer, layer_of_lines, layer_of_points, layer_of_table

Result = TypeVar("Result")

_DTYPES = {
    "text": "str",
    "integer": "int64",
    "number": "float64",
    "boolean": "bool",
    "time": "datetime64[s]",
}


def answer_output(
    layer_type: LayerType, path: str | os.PathLike[str], *, overwrite: bool
) -> Output:
    is_table = layer_type.geometry is None
    return Output(path, layer_type.name, overwrite=overwrite, is_table=is_table)


def answer_layer(layer_type: LayerType, answers: Iterable[Answer]) -> Layer:
    """The rows of some answers, each as `to_plain` gives it."""
    if layer_type.rows is None:
        raise TypeError(f"The layer {layer_type.name} does not travel inside an answer.")
    rows = [row for answer in answers for row in layer_type.rows(answer)]
    table = pd.DataFrame(
        {
            name: pd.Series([row[name] for row in rows], dtype=_DTYPES[kind])
            for name, kind in layer_type.fields.items()
        }
    )
    if layer_type.geometry is None:
        return layer_of_table(table)
    if layer_type.geometry == "Point":
        return layer_of_points(np.array([row["place"] for row in rows], float), table)
    if layer_type.geometry == "Polygon":
        shapes = [MultiPolygon([(each[0], each[1:]) for each in row["polygons"]]) for row in rows]
        return layer_of_polygons(np.array(shapes), table)
    lines = Ragged.from_rows([row["line"] for row in rows], float)
    return layer_of_lines(lines._replace(values=lines.values.reshape(-1, 2)), table)


class AnswerFiles:
    """The files that some of an answer's layers go to. Each is checked now; None is no file."""

    def __init__(
        self, *wanted: tuple[LayerType, str | os.PathLike[str] | None], overwrite: bool
    ) -> None:
        self._outputs = [
            (layer_type, answer_output(layer_type, path, overwrite=overwrite))
            for layer_type, path in wanted
            if path is not None
        ]

    def write(self, answer: Result) -> Result:
        if self._outputs:
            plain = to_plain(answer)
            for layer_type, output in self._outputs:
                output.write(answer_layer(layer_type, [plain]))
        return answer


def routes_layer(predictions: Iterable[Prediction]) -> Layer:
    layer = answer_layer(ROUTES, map(to_plain, predictions))
    if not layer.rows:
        raise InputError("There are no routes to export; predict some first.")
    return layer


def spread_layer(prediction: Prediction, name: str) -> Layer:
    types = {each.name: each for each in (ROAD_USE, ALTERNATIVES)}
    if name not in types:
        raise InputError(f"A prediction has no layer '{name}'; choose {' or '.join(types)}.")
    layer = answer_layer(types[name], [to_plain(prediction)])
    if not layer.rows:
        raise InputError(f"This prediction was made without {name}; predict with spread=True.")
    return layer
