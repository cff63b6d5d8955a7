"""A map tool that draws a line, one click for each vertex."""

from qgis.core import Qgis
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeyEvent
from qgis.PyQt.QtWidgets import QAbstractButton

from ..map.places import WGS84, Place, geometry_of, place_of, point_of
from ..map.tools import ClickTool


class LineTool(ClickTool):
    """A right click or a double click ends the line. So does a click on its first vertex.

    Backspace takes back a vertex. Escape drops the line, or with none begun leaves the tool.
    """

    drawn = pyqtSignal(list)

    def __init__(
        self,
        canvas: QgsMapCanvas,
        button: QAbstractButton,
        colour: str,
        *,
        is_area: bool = False,
        most_vertices: int | None = None,
    ) -> None:
        """An area's line is closed when it ends. With `most_vertices`, the last one ends it."""
        super().__init__(canvas, button)
        self._is_area, self._most_vertices = is_area, most_vertices
        self._places: list[Place] = []
        self._band = QgsRubberBand(canvas, Qgis.GeometryType.Line)
        self._band.setColor(QColor(colour))
        self._band.setWidth(3)
        self.clicked.connect(self._add)
        self.dismissed.connect(self._finish)
        self.deactivated.connect(self._drop)

    def shut_down(self) -> None:
        super().shut_down()
        self.canvas().scene().removeItem(self._band)
        sip.delete(self._band)

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        super().canvasMoveEvent(event)
        if self._places and (place := place_of(event.mapPoint(), self.canvas())):
            self._show([*self._places, place])

    def canvasDoubleClickEvent(self, event: QgsMapMouseEvent) -> None:
        if len(self._places) > 1:
            self._finish()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._places and event.key() == Qt.Key.Key_Escape:
            self._drop()
        elif self._places and event.key() == Qt.Key.Key_Backspace:
            self._places.pop()
            self._show(self._places)
            event.ignore()  # This is how a tool keeps QGIS from deleting the selected features.
        else:
            super().keyPressEvent(event)

    def _add(self, place: Place) -> None:
        is_closing = len(self._places) > 2 and self._is_at_start(place)
        self._places.append(self._places[0] if is_closing else place)
        self._show(self._places)
        if is_closing or len(self._places) == self._most_vertices:
            self._finish()

    def _is_at_start(self, place: Place) -> bool:
        canvas = self.canvas()
        start, point = point_of(self._places[0], canvas), point_of(place, canvas)
        if start is None or point is None:
            return False
        return bool(start.distance(point) <= self.searchRadiusMU(canvas))

    def _finish(self) -> None:
        line = self._places
        self._drop()
        if not line:
            self.toggle()
        elif len(line) > 1:
            is_open_area = self._is_area and len(line) > 2 and line[0] != line[-1]
            self.drawn.emit([*line, line[0]] if is_open_area else line)

    def _drop(self) -> None:
        self._places = []
        self._show([])

    def _show(self, line: list[Place]) -> None:
        if line:
            self._band.setToGeometry(
                geometry_of([*line, line[0]] if self._is_area else line), WGS84
            )
        else:
            self._band.reset(Qgis.GeometryType.Line)
