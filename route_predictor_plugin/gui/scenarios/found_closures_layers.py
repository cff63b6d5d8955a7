"""The closures that were found, and the diversion of one of them, on the map."""

from functools import partial

from qgis.core import QgsSingleSymbolRenderer, QgsVectorLayer

from ... import layers
from ...bridge.messages import tr
from ...layers import Answer, Row
from ..map import project_layers, symbols
from ..widgets import formats

_CLOSURES, _DIVERSION = "avoided", "diversion"  #: Kinds of role.
_WIDEST_MM = 2.6
#: Where the legend's classes begin, as shares of the largest change. Smaller ones are not drawn.
_CLASS_FLOORS = (0.6, 0.3, 0.1)
#: For each field, the colour of a gain and of a loss. What was driven is the darker.
_COLOURS = {"predicted": ("#fdc98a", "#9ecae1"), "driven": ("#a8480a", "#08519c")}


def roads_to_draw(diversion: Answer) -> list[Row]:
    least = _CLASS_FLOORS[-1] * _largest(diversion["roads"])
    return [each for each in diversion["roads"] if _largest([each]) >= least]


def draw(found: Answer | None, diversion: Answer | None) -> None:
    """With a diversion, only its own closure is drawn: the others were at other times."""
    closures = found["closures"] if found else []
    if diversion:
        closures = [each for each in closures if each["closure"] == diversion["closure"]]
    rows = layers.closure_rows({"closures": closures})
    project_layers.draw(_CLOSURES, layers.CLOSURES, list(rows), _style_closures)
    highlight(None)
    if diversion is None:
        project_layers.empty(_DIVERSION)
        return
    titles = {
        "driven": tr("Driven diversion, closure {} ({})"),
        "predicted": tr("Predicted diversion, closure {} ({})"),
    }
    roads = list(layers.counted_road_rows(diversion))
    for field, title in titles.items():
        project_layers.draw(
            f"{_DIVERSION}/{field}",
            layers.DIVERSION,
            roads,
            partial(_style_change, field=field, largest=_largest(roads)),
            title=title.format(diversion["closure"], diversion["period"]),
        )


def highlight(closure: int | None) -> None:
    """Select one closure's roads, so that they stand out from its neighbours."""
    for layer in project_layers.find(_CLOSURES):
        layer.selectByExpression("false" if closure is None else f'"closure" = {closure}')


def reveal_closures() -> None:
    for layer in project_layers.find(_CLOSURES):
        project_layers.reveal(layer)


def show_diversion(is_visible: bool) -> None:
    for layer in project_layers.find(_DIVERSION):
        project_layers.reveal(layer, is_visible=is_visible)


def remove_diversion() -> None:
    """The next one needs layers with another name and scale."""
    project_layers.remove(project_layers.find(_DIVERSION))


def _largest(roads: list[Row]) -> float:
    return max((abs(road[field]) for road in roads for field in _COLOURS), default=0.0) or 0.1


def _style_closures(layer: QgsVectorLayer) -> None:
    layer.setRenderer(QgsSingleSymbolRenderer(symbols.taped_line(symbols.CLOSED)))


def _style_change(layer: QgsVectorLayer, field: str, largest: float) -> None:
    """Two bands lie to the right of each road: the predicted change, then the driven one."""

    def width(name: str) -> str:
        return f'{_WIDEST_MM / largest} * abs("{name}")'

    inside = width("predicted") if field == "driven" else "0"
    offset = f"{inside} + {width(field)} / 2"
    decimals = 1 if largest < 20 else 0
    labels = tr("Gains {} to {} trips"), tr("Loses {} to {} trips")
    gains, losses = (
        [
            symbols.ValueClass(
                low * largest,
                high * largest,
                label.format(*(formats.number(each * largest, decimals) for each in (low, high))),
                symbols.line(
                    colour, _WIDEST_MM * (low + high) / 2, width=width(field), offset=offset
                ),
            )
            for low, high in zip(_CLASS_FLOORS, (1, *_CLASS_FLOORS), strict=False)
        ]
        for label, colour in zip(labels, _COLOURS[field], strict=True)
    )
    symbols.use_classes(layer, field, gains + symbols.negated(losses[::-1]))
