"""Shows a click's routes at once, while QGIS is still composing the map from all its layers."""

from qgis.core import QgsFeatureRequest, QgsRenderContext
from qgis.gui import QgsMapCanvas, QgsMapCanvasItem
from qgis.PyQt.QtCore import QRectF
from qgis.PyQt.QtGui import QPainter

from . import project_layers

_TOLERANCE_PX = 0.7


class EarlyRoutes(QgsMapCanvasItem):
    """Paints the route layers, in their own styles, from `start` until the map is rendered."""

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._area = QRectF()
        self.updatePosition()
        self.hide()
        # Unlike `mapCanvasRefreshed`, this does not follow a rendering that was cancelled.
        canvas.renderComplete.connect(self._hide_when_rendered)

    def start(self) -> None:
        self.show()
        # Repaint now. Left alone, the scene would wait until the map has begun to render.
        self._canvas.viewport().update()

    def shut_down(self) -> None:
        self._canvas.renderComplete.disconnect(self._hide_when_rendered)

    def updatePosition(self) -> None:
        size = self._canvas.mapSettings().outputSize()
        self.prepareGeometryChange()
        self._area = QRectF(0, 0, size.width(), size.height())

    def boundingRect(self) -> QRectF:
        return self._area

    def paint(self, painter: QPainter, *unused: object) -> None:
        settings = self._canvas.mapSettings()
        context = QgsRenderContext.fromMapSettings(settings)
        context.setPainter(painter)
        context.setPainterFlagsUsingContext(painter)
        request = QgsFeatureRequest()
        request.setDestinationCrs(settings.destinationCrs(), settings.transformContext())
        tolerance, shown = _TOLERANCE_PX * settings.mapUnitsPerPixel(), settings.layerIds()
        for layer in reversed(project_layers.find("route")):
            if layer.id() not in shown:
                continue
            painter.setOpacity(layer.opacity())
            renderer = layer.renderer().clone()
            renderer.startRender(context, layer.fields())
            for feature in layer.getFeatures(request):
                feature.setGeometry(feature.geometry().simplify(tolerance))
                context.expressionContext().setFeature(feature)
                renderer.renderFeature(feature, context)
            renderer.stopRender(context)

    def _hide_when_rendered(self) -> None:
        self.hide()
