"""Tools on the map: two markers to place and drag, and a click that picks something."""

from qgis.core import QgsPointXY
from qgis.gui import QgsMapCanvas, QgsMapCanvasItem, QgsMapMouseEvent, QgsMapTool
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QPoint, QPointF, QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeyEvent, QPainter, QPainterPath, QPen
from qgis.PyQt.QtWidgets import QApplication, QPushButton

from .early_routes import EarlyRoutes
from .places import Place, place_of, point_of

ORIGIN, DESTINATION = 0, 1


class Marker(QgsMapCanvasItem):
    """A lettered pin. It keeps a longitude and latitude, so the map's CRS may change under it."""

    def __init__(self, canvas: QgsMapCanvas, letter: str) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._letter = letter
        self._radius = 0.7 * canvas.fontMetrics().height()
        self.place: Place | None = None
        self.setZValue(100)
        self.hide()

    def put(self, place: Place | None) -> None:
        self.place = place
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
        painter.setPen(QPen(QColor("white"), 1.5))
        painter.setBrush(QColor("#222222"))
        painter.drawPath(outline)
        font = self._canvas.font()
        font.setBold(True)
        painter.setFont(font)
        painter.drawText(head, Qt.AlignmentFlag.AlignCenter, self._letter)


class ClickTool(QgsMapTool):
    """A click, or Enter at the middle of the map, gives a place. A drag pans."""

    clicked = pyqtSignal(object)
    dismissed = pyqtSignal()  #: By a right click, or Escape.

    def __init__(self, canvas: QgsMapCanvas, button: QPushButton) -> None:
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

    def toggle(self) -> None:
        if self.isActive():
            self.canvas().unsetMapTool(self)
        else:
            self.start()
            self.canvas().setFocus()

    def shut_down(self) -> None:
        self.canvas().unsetMapTool(self)
        self.deleteLater()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed_at = event.pixelPoint()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._pressed_at is not None:
            distance = (event.pixelPoint() - self._pressed_at).manhattanLength()
            self._is_panning = self._is_panning or distance > QApplication.startDragDistance()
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

    def _click(self, point: QgsPointXY) -> None:
        if (place := place_of(point, self.canvas())) is not None:
            self.clicked.emit(place)


class MarkerTool(ClickTool):
    """A click tool that also shows the two markers, and lets them be dragged."""

    moved = pyqtSignal(int, object)

    def __init__(self, canvas: QgsMapCanvas, button: QPushButton) -> None:
        super().__init__(canvas, button)
        self.markers = [Marker(canvas, "A"), Marker(canvas, "B")]
        self.early_routes = EarlyRoutes(canvas)
        self.dragged: int | None = None
        self._drag_offset = QPoint()  #: From the mouse to the tip of the dragged marker.
        self._has_moved = False

    def shut_down(self) -> None:
        self.early_routes.shut_down()
        for item in (*self.markers, self.early_routes):
            self.canvas().scene().removeItem(item)
            sip.delete(item)
        self.markers = []
        super().shut_down()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        is_left = event.button() == Qt.MouseButton.LeftButton
        self.dragged = self._end_under(event.pixelPoint()) if is_left else None
        if self.dragged is None:
            super().canvasPressEvent(event)
        else:
            self._drag_offset = self.markers[self.dragged].pos().toPoint() - event.pixelPoint()
            self._has_moved = False

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self.dragged is not None:
            self._has_moved = True
            self._drag(self.dragged, event)
            return
        is_over = self._end_under(event.pixelPoint()) is not None
        self.setCursor(Qt.CursorShape.OpenHandCursor if is_over else Qt.CursorShape.CrossCursor)
        super().canvasMoveEvent(event)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        end, self.dragged = self.dragged, None
        if end is None:
            super().canvasReleaseEvent(event)
        elif self._has_moved:
            self._drag(end, event)
        elif self.markers[DESTINATION].place is None:
            self._click(event.mapPoint())

    def _end_under(self, pixel: QPoint) -> int | None:
        ends = (DESTINATION, ORIGIN)
        return next((end for end in ends if self.markers[end].is_under(pixel)), None)

    def _drag(self, end: int, event: QgsMapMouseEvent) -> None:
        tip = self.toMapCoordinates(event.pixelPoint() + self._drag_offset)
        if (place := place_of(tip, self.canvas())) is not None:
            self.markers[end].put(place)
            self.moved.emit(end, place)
