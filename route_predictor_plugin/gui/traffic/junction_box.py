"""Click a junction: its observed turning movements, as a diagram and a table."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from qgis.core import QgsSingleSymbolRenderer, QgsVectorLayer
from qgis.PyQt.QtWidgets import QSizePolicy, QSpinBox

from ...bridge.messages import tr
from ...layers import FEW_TRIPS, Answer, LayerType
from ...settings import JUNCTION_RADIUS_LIMITS_M
from ..counted_period import CountedPeriod
from ..map.places import Place, point_of
from ..map.project_layers import draw_and_restyle
from ..widgets import dialogs, formats
from ..widgets.builders import column, row
from ..widgets.table import FiguresTable
from ..workspace import Workspace
from . import styles
from .click_box import ClickBox
from .diagram import DIAGRAM, diagram_rows, style_diagram

_OUTLINE = LayerType("junction", "Junction", "Polygon", {"name": "text"})
_FORMATS = {".csv": "CSV", ".gpkg": "GeoPackage"}
_MOST_ROWS = 11
_FARTHEST_SCALE, _CLOSE_SCALE = 15_000, 4_000


class JunctionBox(ClickBox):
    verb = "junction_turns"
    roles = ("observed/junction", "observed/movements")

    def __init__(self, workspace: Workspace, period: CountedPeriod) -> None:
        hint = tr("Click a junction on the map, to see its observed turning movements.")
        super().__init__(workspace, period, tr("Click a junction"), hint)
        self._was_clicked = False  #: Whether the awaited answer is to a new click.
        self.radius = QSpinBox(maximum=JUNCTION_RADIUS_LIMITS_M[1], singleStep=10, suffix=" m")
        self.radius.setSpecialValueText(tr("Auto size"))
        self.radius.setKeyboardTracking(False)
        self.radius.setAccessibleName(tr("Radius"))
        self.radius.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.radius.setToolTip(
            tr("If the yellow area is not your junction, give a radius round the click.")
        )
        few = tr("Observed trips. Under {} are too few to rely on, and stand in brackets.")
        headers = [
            (tr("From → to"), tr("The arms by which the trips enter and leave")),
            (tr("Turn"), ""),
            (tr("Trips"), few.format(FEW_TRIPS)),
            ("%", tr("Of the trips that enter by that arm")),
        ]
        self.table = FiguresTable(headers, most_rows=_MOST_ROWS)
        controls = row(self.click_button, self.radius, self.export_button)
        controls.setStretchFactor(self.radius, 1)
        column(self, controls, self.readout, self.table).addStretch()
        self.radius.valueChanged.connect(self.ask)

    def options(self) -> dict[str, Any]:
        return {"radius_m": self.radius.value() or None}

    def set_options(self, options: Mapping[str, Any]) -> None:
        self.radius.blockSignals(True)
        self.radius.setValue(options.get("radius_m") or 0)
        self.radius.blockSignals(False)

    def click(self, place: Place | None) -> None:
        self._was_clicked = place is not None
        super().click(place)

    def show_answer(self, answer: Answer | None) -> None:
        self.table.fill([_cells(each) for each in answer["movements"]] if answer else [])
        if answer is None:
            return
        trips = tr("Observed trips through it: {}").format(formats.count(answer["trips"]))
        few = tr("That is too few to rely on.") if answer["trips"] < FEW_TRIPS else ""
        movements = sum(each["trips"] for each in answer["movements"])
        if movements > answer["trips"]:
            trips += tr(". Some passed twice, so the turns add up to {}.").format(
                formats.count(movements)
            )
        self.readout.say(answer["name"], trips, few)
        if self._was_clicked:
            self._was_clicked = False
            self._zoom_to(answer["place"])
        outline_role, movements_role = self.roles
        outline = [{"name": answer["name"], "polygons": [[answer["outline"]]]}]
        draw_and_restyle(outline_role, _OUTLINE, outline, _style_outline, answer["name"])
        style = partial(style_diagram, movements=answer["movements"])
        title = tr("Observed turns: {name} ({period})").format_map(answer)
        draw_and_restyle(movements_role, DIAGRAM, diagram_rows(answer), style, title)

    def _zoom_to(self, place: Place) -> None:
        """From afar, the arrows would cover a district and not show which streets they mean."""
        canvas = self.tool.canvas()
        if canvas.scale() > _FARTHEST_SCALE and (point := point_of(place, canvas)) is not None:
            canvas.setCenter(point)
            canvas.zoomScale(_CLOSE_SCALE)

    def export(self) -> None:
        if path := dialogs.file_to_write(self, tr("Export the movements"), "turns", _FORMATS):
            self._workspace.save(
                self.verb, {"study": self._workspace.folder, **self.arguments()}, path
            )


def _style_outline(layer: QgsVectorLayer) -> None:
    layer.setRenderer(QgsSingleSymbolRenderer(styles.outline_symbol()))


def _cells(movement: Answer) -> list[str]:
    turns = {
        "left": tr("left"),
        "straight on": tr("ahead"),
        "right": tr("right"),
        "U-turn": tr("U"),
    }
    trips = formats.count(movement["trips"])
    return [
        "{from_arm} → {to_arm}".format_map(movement),
        turns[movement["turn"]],
        trips if movement["trips"] >= FEW_TRIPS else f"({trips})",
        formats.number(100 * movement["share"]),
    ]
