"""The roads, the GPS, the fields that the engine proposes for them, and the other settings."""

import re
from typing import Any

from qgis.core import Qgis, QgsProject
from qgis.PyQt.QtCore import QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import tr
from ...settings import GpsSettings, MatchSettings, ReadingSettings, RoadSettings, TrainSettings
from ..map.project_layers import role_of
from ..map.source_picker import SourcePicker
from ..widgets.builders import column, form, group
from ..widgets.settings_form import SettingsForm
from ..workspace import Workspace
from .osm_button import OsmButton

_ROADS_NAME = re.compile("road|street|highway|network|edge|osm", re.IGNORECASE)
_TOPIC = "fields"
_PROJECT_KEY = "inputs"


class InputsBox(QWidget):
    changed = pyqtSignal()  #: Other roads or other GPS were chosen.
    edited = pyqtSignal()  #: The inputs would now be read differently.
    refused = pyqtSignal(object)  #: The `EngineError` of an input that does not even open.

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.roads = SourcePicker(tr("Roads"), Qgis.LayerFilter.LineLayer)
        kinds = Qgis.LayerFilter.PointLayer | Qgis.LayerFilter.LineLayer
        self.gps = SourcePicker(tr("GPS"), kinds | Qgis.LayerFilter.NoGeometry, takes_folder=True)
        self.area = SourcePicker(tr("Area"), Qgis.LayerFilter.PolygonLayer)
        self.area.setToolTip(tr("Polygons. Only roads that touch them are read."))
        self._pickers = {"roads": self.roads, "gps": self.gps, "area": self.area}
        self.settings = SettingsForm((MatchSettings, TrainSettings), self)
        self.osm_button = OsmButton(workspace, lambda: self.arguments(MatchSettings, "gps"))
        self._last_read: object = None
        main = form((tr("Roads"), self.roads), (tr("&GPS"), self.gps), *self.settings.rows("mode"))
        fields = self.settings.rows("road_class", "direction", "trip", "driver", "time", "status")
        rest = form((tr("Area"), self.area), *self.settings.rows())
        column(
            self,
            main,
            self.osm_button,
            group(tr("Fields"), form(*fields), is_collapsed=True),
            group(tr("More settings"), rest, is_collapsed=True),
        ).setContentsMargins(0, 0, 0, 0)
        # Through these timers, several changes in a row lead to one call.
        self._propose_soon = QTimer(self, singleShot=True, timeout=self._ask_for_proposal)
        self._guess_soon = QTimer(self, singleShot=True, timeout=self._guess_layers)
        self.roads.changed.connect(lambda: self._source_changed(RoadSettings))
        self.gps.changed.connect(lambda: self._source_changed(GpsSettings))
        self.area.changed.connect(self._note_edit)
        self.settings.changed.connect(self._note_edit)
        self.osm_button.downloaded.connect(lambda path, layer: self.roads.set_layer(layer))
        workspace.saving.connect(self._remember)
        workspace.recalled.connect(self._recall)
        QgsProject.instance().layersAdded.connect(self._layers_added)

    def shut_down(self) -> None:
        self._propose_soon.stop()
        self._guess_soon.stop()
        QgsProject.instance().layersAdded.disconnect(self._layers_added)

    def propose(self) -> None:
        """Have the engine say which fields it would use, and show those in the form."""
        self._workspace.engine.forget(_TOPIC)
        self._propose_soon.start()

    def require(self, *names: str) -> bool:
        """Whether these inputs are chosen. If not, say so."""
        missing = {
            "roads": tr("No roads are chosen; choose a line layer or a file under Roads."),
            "gps": tr("No GPS is chosen; choose a layer, a file or a folder under GPS."),
        }
        for name in names:
            if not self._pickers[name].name:
                self._workspace.warn(missing[name])
                self._pickers[name].setFocus()
                return False
        return True

    def arguments(self, settings: type, *names: str) -> dict[str, Any]:
        """A group of settings and the named inputs, for a job."""
        sources = {name: self._pickers[name].source() for name in names}
        return self.settings.values(settings) | sources

    def choices(self) -> dict[str, Any]:
        """The name of each input that is chosen, and each setting that is not at its default."""
        inputs = {name: picker.name for name, picker in self._pickers.items() if picker.name}
        return inputs | self.settings.edits()

    def label(self, name: str) -> str:
        inputs = {"roads": tr("Roads"), "gps": tr("GPS"), "area": tr("Area")}
        return inputs.get(name) or self.settings.label(name)

    def _remember(self) -> None:
        inputs = {name: picker.state() for name, picker in self._pickers.items()}
        self._workspace.remember(_PROJECT_KEY, inputs | {"settings": self.settings.edits()})

    def _recall(self) -> None:
        """A project that has saved no choices gets the defaults, and its likeliest layers."""
        saved = self._workspace.remembered(_PROJECT_KEY) or {}
        self._guess_soon.stop()
        for name, picker in self._pickers.items():
            picker.restore(saved.get(name))
        self.settings.restore(saved.get("settings", {}))
        if not saved:
            self._guess_layers()
        self.propose()

    def _layers_added(self, layers: list[Any]) -> None:
        if any(not role_of(layer) for layer in layers):  # A layer with no role is the user's.
            self._guess_soon.start()

    def _guess_layers(self) -> None:
        """Fill the inputs that are empty with the likeliest layers."""
        if not self.roads.name:
            lines = [each for each in self.roads.layers() if each is not self.gps.layer]
            named_like_roads = [each for each in lines if _ROADS_NAME.search(each.name())]
            self.roads.set_layer(next(iter(named_like_roads or lines), None))
        if not self.gps.name:
            points = (x for x in self.gps.layers() if x.geometryType() == Qgis.GeometryType.Point)
            self.gps.set_layer(next(points, None))

    def _source_changed(self, settings: type) -> None:
        self.settings.forget(settings)
        self._note_edit()
        self.changed.emit()

    def _note_edit(self) -> None:
        """A setting of the split or of training does not change how the inputs are read."""
        inputs = {name: picker.state() for name, picker in self._pickers.items()}
        read = inputs, self.settings.values(ReadingSettings)
        if read != self._last_read:
            self._last_read = read
            self.propose()
            self.edited.emit()

    def _ask_for_proposal(self) -> None:
        if self._workspace.is_ready and (self.roads.name or self.gps.name):
            arguments = self.arguments(MatchSettings, "roads", "gps")
            ask = self._workspace.engine.ask
            ask("propose_fields", arguments, self.settings.offer, self.refused.emit, topic=_TOPIC)
