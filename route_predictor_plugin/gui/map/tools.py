"""Tools on the map: markers to place and drag, and a click that picks something."""

from collections.abc import Sequence

from qgis.core import QgsGeometry, QgsPointXY
from qgis.gui import QgsMapCanvas, QgsMapCanvasItem, QgsMapMouseEvent, QgsMapTool
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QPoint, QPointF, QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeyEvent, QPainter, QPainterPath, QPen
from qgis.PyQt.QtWidgets import QAbstractButton, QApplication

from . import project_layers
from .early_routes import EarlyRoutes
from .places import Place, features_near, place_of, point_of

#: How near the mouse must be to drag a route, as a multiple of QGIS's search radius. It is above 1
#: because routes are drawn offset from their road.
_ROUTE_RADII = 1.5


class Marker(QgsMapCanvasItem):
    """A labelled pin. It keeps a longitude and latitude, so the map's CRS may change under it."""

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._label = ""
        self._radius = 0.7 * canvas.fontMetrics().height()
        self.place: Place | None = None
        self.setZValue(100)
        self.hide()

    def put(self, place: Place, label: str = "") -> None:
        """Move the marker. If no label is given, it keeps its current one."""
        self.place, self._label = place, label or self._label
        self.update()
        self.updatePosition()

    def updatePosition(self) -> None:
        point = None if self.place is None else point_of(self.place, self._canvas)
        self.setVisible(point is not None)
        if point is not None:
            self.setPos(self.toCanvasCoordinates(point))

    def is_under(self, pixel: QPoint) -> bool:
        return self.isVisible() and self.boundingRect().contains(QPointF(pixel) - self.pos())

    def boundingRect(self) -> QRectF:
        radius = self._radius
        return QRectF(-1.2 * radius, -3.2 * radius, 2.4 * radius, 3.9 * radius)

    def paint(self, painter: QPainter, *unused: object) -> None:
        radius = self._radius
        head = QRectF(-radius, -3 * radius, 2 * radius, 2 * radius)
        outline = QPainterPath(QPointF(0, 0))
        outline.arcTo(head, -30, 240)
        outline.closeSubpath()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        dark, light = QColor("#222222"), QColor("white")
        ink, fill = (dark, light) if self._label.isdigit() else (light, dark)
        painter.setPen(QPen(ink, 1.5))
        painter.setBrush(fill)
        painter.drawPath(outline)
        font = self._canvas.font()
        font.setBold(True)
        painter.setFont(font)
        painter.drawText(head, Qt.AlignmentFlag.AlignCenter, self._label)


class ClickTool(QgsMapTool):
    """A click, or Enter at the middle of the map, gives a place. A drag pans."""

    clicked = pyqtSignal(object)
    dismissed = pyqtSignal()  #: By a right click, or Escape.

    def __init__(self, canvas: QgsMapCanvas, button: QAbstractButton) -> None:
        super().__init__(canvas)
        self._pressed_at: QPoint | None = None
        self._is_panning = False
        self.setCursor(Qt.CursorShape.CrossCursor)
        button.setCheckable(True)
        self.setButton(button)

    def start(self) -> None:
        if not self.isActive():
            self.canvas().setMapTool(self)
        self.button().setChecked(True)

    def stop(self) -> None:
        self.canvas().unsetMapTool(self)

    def toggle(self) -> None:
        if self.isActive():
            self.stop()
        else:
            self.start()
            self.canvas().setFocus()

    def shut_down(self) -> None:
        self.stop()
        self.deleteLater()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed_at = event.pixelPoint()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        self._is_panning = self._is_panning or self._is_drag(event)
        if self._is_panning:
            self.canvas().panAction(event)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if self._is_panning:
            self.canvas().panActionEnd(event.pixelPoint())
        elif self._pressed_at is not None:
            self._click(event.mapPoint())
        elif event.button() == Qt.MouseButton.RightButton:
            self.dismissed.emit()
        self._pressed_at, self._is_panning = None, False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._click(self.canvas().center())
        elif event.key() == Qt.Key.Key_Escape:
            self.dismissed.emit()

    def _is_drag(self, event: QgsMapMouseEvent) -> bool:
        """Whether the button is down, and the mouse has moved farther than it would in a click."""
        if self._pressed_at is None:
            return False
        distance = (event.pixelPoint() - self._pressed_at).manhattanLength()
        return distance > QApplication.startDragDistance()

    def _click(self, point: QgsPointXY) -> None:
        if (place := place_of(point, self.canvas())) is not None:
            self.clicked.emit(place)


class MarkerTool(ClickTool):
    """A click tool that also shows a trip's markers. They can be dragged, and so can the routes.

    Each signal gives a marker's index, from the origin through the stops to the destination.
    """

    moved = pyqtSignal(int, object)
    stop_inserted = pyqtSignal(int, object)  #: By dragging a route.
    stop_removed = pyqtSignal(int)  #: By a right click.

    def __init__(self, canvas: QgsMapCanvas, button: QAbstractButton) -> None:
        super().__init__(canvas, button)
        self.markers: list[Marker] = []
        self.early_routes = EarlyRoutes(canvas)
        self._dragged: int | None = None
        self._drag_offset = QPoint()  #: From the mouse to the tip of the dragged marker.
        self._has_moved = False

    def put_markers(self, places: Sequence[Place]) -> None:
        """Show a marker at each place. A dragged one is left alone, unless their number changes."""
        if len(places) != len(self.markers):
            self._dragged = None
        while len(self.markers) > len(places):
            self._delete(self.markers.pop())
        self.markers += [Marker(self.canvas()) for _ in places[len(self.markers) :]]
        labels = ["A", *map(str, range(1, len(places) - 1)), "B"]
        for index, place in enumerate(places):
            if index != self._dragged:
                self.markers[index].put(place, labels[index])

    def shut_down(self) -> None:
        self.early_routes.shut_down()
        self._delete(self.early_routes)
        self.put_markers([])
        super().shut_down()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        is_left = event.button() == Qt.MouseButton.LeftButton
        self._dragged = self._marker_under(event.pixelPoint()) if is_left else None
        if self._dragged is None:
            super().canvasPressEvent(event)
        else:
            self._drag_offset = self.markers[self._dragged].pos().toPoint() - event.pixelPoint()
            self._has_moved = False

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        pixel = event.pixelPoint()
        if self._dragged is not None:
            self._has_moved = True
            self._drag(self._dragged, event)
        elif self._pressed_at is None:
            can_drag = self._marker_under(pixel) is not None or self._leg_under(pixel) is not None
            self.setCursor(
                Qt.CursorShape.OpenHandCursor if can_drag else Qt.CursorShape.CrossCursor
            )
        elif self._is_panning or (leg := self._leg_under(self._pressed_at)) is None:
            super().canvasMoveEvent(event)
        elif self._is_drag(event) and (place := place_of(event.mapPoint(), self.canvas())):
            self.stop_inserted.emit(leg + 1, place)
            self._pressed_at, self._drag_offset = None, QPoint()
            self._dragged, self._has_moved = leg + 1, True

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        dragged, self._dragged = self._dragged, None
        under = self._marker_under(event.pixelPoint())
        is_on_stop = under is not None and 0 < under < len(self.markers) - 1
        if event.button() == Qt.MouseButton.RightButton and is_on_stop:
            self.stop_removed.emit(under)
        elif dragged is None:
            super().canvasReleaseEvent(event)
        elif self._has_moved:
            self._drag(dragged, event)
        elif len(self.markers) == 1:
            self._click(event.mapPoint())

    def _marker_under(self, pixel: QPoint) -> int | None:
        top_down = reversed(range(len(self.markers)))
        return next((index for index in top_down if self.markers[index].is_under(pixel)), None)

    def _leg_under(self, pixel: QPoint) -> int | None:
        """The index of the leg of the route drawn at this pixel; None if no route is there."""
        canvas = self.canvas()
        place = place_of(self.toMapCoordinates(pixel), canvas)
        if place is None or len(self.markers) < 2:
            return None
        shown = [each for each in project_layers.find("route") if each in canvas.layers()]
        nearby = features_near(place, shown, canvas, radii=_ROUTE_RADII)
        if not nearby:
            return None
        route = min(nearby, key=lambda each: each.distance).feature.geometry()

        def along(at: QPoint) -> float:
            return route.lineLocatePoint(QgsGeometry.fromPointXY(self.toMapCoordinates(at)))

        return sum(along(stop.pos().toPoint()) <= along(pixel) for stop in self.markers[1:-1])

    def _drag(self, index: int, event: QgsMapMouseEvent) -> None:
        tip = self.toMapCoordinates(event.pixelPoint() + self._drag_offset)
        if (place := place_of(tip, self.canvas())) is not None:
            self.markers[index].put(place)
            self.moved.emit(index, place)

    def _delete(self, item: QgsMapCanvasItem) -> None:
        self.canvas().scene().removeItem(item)
        sip.delete(item)
