"""Draws the area and the streets within some minutes of a click."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsMarkerSymbol,
    QgsRendererCategory,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor, QShowEvent
from qgis.PyQt.QtWidgets import QComboBox, QLineEdit

from ...bridge.messages import tr
from ...layers import CATCHMENT, CATCHMENT_ROADS, Answer, LayerType
from ..counted_period import CountedPeriod
from ..map import symbols
from ..map.project_layers import draw_and_restyle
from ..scenarios.scenario_layers import ScenarioLayers
from ..widgets import dialogs, formats
from ..widgets.builders import column, form, row, scrolling
from ..widgets.table import FiguresTable
from ..workspace import Workspace
from .click_box import ClickBox
from .conditions import ConditionsForm

_DEFAULT_MINUTES = "5,10"
#: Drawing more pieces of street than this would hold up QGIS.
_MOST_DRAWN = 20_000
_PLACE = LayerType("catchment_place", "Place of the catchment", "Point", {})


class CatchmentBox(ClickBox):
    verb = "catchment"
    roles = ("catchment place", "catchment roads", "catchment area")

    def __init__(
        self, workspace: Workspace, period: CountedPeriod, scenarios: ScenarioLayers
    ) -> None:
        hint = tr("Click the map to see how far drivers get in these minutes.")
        super().__init__(workspace, period, tr("Click a place"), hint)
        self.minutes = QLineEdit(_DEFAULT_MINUTES, accessibleName=tr("Minutes"))
        self.minutes.setToolTip(tr("One limit, or several with commas between: 2.5,5,10"))
        self.direction = QComboBox(accessibleName=tr("Direction"))
        self.direction.addItem(tr("from the place"), "from")
        self.direction.addItem(tr("to the place"), "to")
        self.conditions = ConditionsForm(workspace, scenarios, self)
        headers = [
            (tr("Modelled time"), ""),
            (tr("Area, km²"), ""),
            (tr("Streets, km"), tr("A two-way street counts once.")),
        ]
        self.table = FiguresTable(headers, most_rows=4)
        column(
            self,
            row(self.click_button, self.export_button),
            form((tr("Minutes"), row(self.minutes, self.direction)), *self.conditions.rows()),
            scrolling(self.table, self.readout),
        )
        self.minutes.editingFinished.connect(self._minutes_entered)
        self.direction.activated.connect(self.ask)
        self.conditions.changed.connect(self.ask)
        workspace.updated.connect(self.ask)

    def showEvent(self, event: QShowEvent) -> None:
        """Have the engine load its code now, with a catchment that is thrown away."""
        super().showEvent(event)
        if self._workspace.summary is not None and self.place is None:
            west, south, east, north = self._workspace.summary["extent"]
            asked = {"origin": ((west + east) / 2, (south + north) / 2), "minutes": 1}
            self._workspace.ask(self.verb, asked, lambda _: None, lambda _: None, topic=self.verb)

    def options(self) -> dict[str, Any]:
        return {
            "minutes": self.minutes.text(),
            "direction": self.direction.currentData(),
            "at": self.conditions.departure.at,
        }

    def set_options(self, options: Mapping[str, Any]) -> None:
        self.minutes.setText(options.get("minutes", _DEFAULT_MINUTES))
        self.direction.setCurrentIndex(self.direction.findData(options.get("direction", "from")))
        self.conditions.departure.show_departure(options.get("at"))

    def arguments(self) -> dict[str, Any]:
        return {"origin": self.place, **self.options(), **self.conditions.arguments()}

    def can_export(self, answer: Answer) -> bool:
        return True

    def show_answer(self, answer: Answer | None) -> None:
        self.table.fill([_table_row(area) for area in reversed(answer["areas"])] if answer else [])
        if answer is None:
            return
        areas, roads, notes = answer["areas"], answer["roads"], answer["notes"]
        if len(roads) > _MOST_DRAWN:
            roads, notes = [], [tr("The streets are too many to draw here; export them."), *notes]
        if self._period.text():
            notes = [tr("The period is for observed trips; a catchment uses Departure."), *notes]
        self.readout.say(*notes)
        limits = sorted(area["minutes"] for area in areas)
        within = tr("within {} min {} (modelled, {})").format(
            ", ".join(f"{each:g}" for each in limits),
            self.direction.currentText(),
            self.conditions.description,
        )
        place_role, roads_role, area_role = self.roles
        draw_and_restyle(place_role, _PLACE, [answer], _style_place)
        title = tr("Streets {}").format(within)
        draw_and_restyle(roads_role, CATCHMENT_ROADS, roads, partial(_style_roads, limits), title)
        title = tr("Area {}").format(within)
        draw_and_restyle(area_role, CATCHMENT, areas, partial(_style_areas, limits), title)

    def export(self) -> None:
        kinds = {
            ".gpkg": tr("GeoPackage: areas and streets"),
            ".geojson": tr("GeoJSON: areas"),
            ".shp": tr("Shapefile: areas"),
        }
        asked = {"study": self._workspace.folder, **self.arguments()}
        if path := dialogs.file_to_write(self, tr("Export the catchment"), self.verb, kinds):
            roads = path if path.lower().endswith(".gpkg") else None
            self._workspace.save(self.verb, asked | {"roads": roads}, path)

    def _minutes_entered(self) -> None:
        if self.minutes.isModified():
            self.minutes.setModified(False)
            self.ask()


def _table_row(area: Mapping[str, Any]) -> list[str]:
    figures = formats.number(area["area_km2"], 2), formats.number(area["street_km"], 1)
    return [tr("Within {:g} min").format(area["minutes"]), *figures]


def _style_roads(limits: Sequence[float], layer: QgsVectorLayer) -> None:
    _colour_by_minutes(layer, limits, lambda colour: symbols.line(colour, 0.4))


def _style_areas(limits: Sequence[float], layer: QgsVectorLayer) -> None:
    def fill(colour: str) -> QgsSymbol:
        return QgsFillSymbol.createSimple({"color": colour, "outline_style": "no"})

    _colour_by_minutes(layer, limits, fill)
    layer.setOpacity(0.3)  # Of the layer, so that no area shows through the one above it.


def _style_place(layer: QgsVectorLayer) -> None:
    style = {"color": "#222222", "size": "4", "outline_color": "#ffffff", "outline_width": "0.6"}
    layer.renderer().setSymbol(QgsMarkerSymbol.createSimple(style))


def _colour_by_minutes(
    layer: QgsVectorLayer, limits: Sequence[float], symbol: Callable[[str], QgsSymbol]
) -> None:
    ramp = QgsGradientColorRamp(QColor(symbols.PURPLE), QColor(symbols.ORANGE))
    ramp.setStops([QgsGradientStop(0.5, QColor(symbols.GREEN))])
    categories = [
        QgsRendererCategory(
            float(minutes),
            symbol(ramp.color(number / max(len(limits) - 1, 1)).name()),
            tr("Within {:g} min").format(minutes),
        )
        for number, minutes in enumerate(limits)
    ]
    layer.setRenderer(QgsCategorizedSymbolRenderer("minutes", categories))
