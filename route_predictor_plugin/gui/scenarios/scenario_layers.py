"""The project's scenarios, and the one that is chosen. They are ordinary layers, and hers."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from qgis.core import QgsFeature, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal, pyqtSlot

from ...bridge.file_layers import file_of
from ...bridge.messages import EngineError, tr
from ...bridge.sources import LayerSource
from ..map import geopackage, project_layers
from ..workspace import Workspace
from . import files
from .changes import Change, features_for
from .file_names import FileNames

_STATE_KEY = "scenarioLayers"
#: A larger layer is not a scenario, but the whole network or the GPS, chosen by mistake.
_MOST_CHANGES = 10_000


class ScenarioLayers(QObject):
    listed = pyqtSignal()  #: A scenario was added, removed, renamed, edited or chosen.
    changed = pyqtSignal()  #: Follows `listed`, if `changes()` is no longer the same.
    chosen = pyqtSignal()  #: Follows those, when she has chosen a scenario or none.
    created = pyqtSignal()  #: Follows `chosen`, when the scenario is new.

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._ids: list[str] = []  #: Of the scenarios' layers, the oldest first.
        self._current_id = ""
        self._collections: dict[str, dict[str, Any]] = {}  #: Each layer as it was last read.
        self._edited: set[str] = set()  #: The layers that have changed since then.
        self._watched: set[QgsVectorLayer] = set()
        self._earlier: list[list[QgsFeature]] = []  #: The chosen layer before each of our edits.
        self._file_names = FileNames(workspace)
        # One edit sends many signals, and a project adds its layers one by one.
        self._settled = QTimer(self, singleShot=True, timeout=self._read_layers)
        QgsProject.instance().layersAdded.connect(self._read_soon)
        QgsProject.instance().layersRemoved.connect(self._read_soon)
        workspace.recalled.connect(self._restore)
        workspace.saving.connect(self._remember)

    @property
    def current(self) -> QgsVectorLayer | None:
        return QgsProject.instance().mapLayer(self._current_id)

    @property
    def name(self) -> str:
        """Of the chosen scenario. Empty if there is none, or it has no change yet."""
        changes = self.changes()
        return changes["name"] if changes else ""

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    def layers(self) -> list[QgsVectorLayer]:
        layers = map(QgsProject.instance().mapLayer, self._ids)
        return [each for each in layers if each is not None]

    def changes(self, layer: QgsVectorLayer | None = None) -> dict[str, Any] | None:
        """A scenario for the engine, by default the chosen one. None if it has no change."""
        collection = self._collections.get(self._current_id if layer is None else layer.id())
        return collection if collection and collection["features"] else None

    def choose(self, layer: QgsVectorLayer | None) -> None:
        """Any layer with geometry becomes a scenario. None stands for today's roads."""
        if layer is not None and self._refuses(layer):
            return
        before = self.changes()
        self._current_id = "" if layer is None else layer.id()
        self._earlier = []
        if layer is not None and layer.id() not in self._ids:
            self._ids.append(layer.id())
        for each in self.layers():
            project_layers.reveal(each, is_visible=each is layer, expands=False)
        self._announce(before)
        self._remember()
        self.chosen.emit()

    def create(self, name: str = "", changes: Sequence[Change] = ()) -> QgsVectorLayer | None:
        """Make a scenario in the study's folder, and choose it. On failure, say why."""
        taken = {each.name() for each in self.layers()}
        names = files.numbered(name) if name else map(tr("Scenario {}").format, count(1))
        name = next(each for each in names if each not in taken)
        path = files.free_path(self._workspace.folder, name)
        try:
            layer = files.create(path, name)
            files.edit(layer, features_for(layer, changes), [])
        except OSError as error:
            sentence = tr("The scenario could not be saved as {}: {}.")
            self._workspace.warn(sentence.format(path, geopackage.cause_of_failure(path, error)))
            return None
        self._file_names.unsaved.add(path)
        project_layers.add_as_hers(layer)
        self.choose(layer)
        self.created.emit()
        return layer

    def copy(self) -> QgsVectorLayer | None:
        if self.current is None:
            return None
        changes = self.changes() or {"features": []}
        return self.create(tr("{} copy").format(self.current.name()), changes["features"])

    def drop(self) -> None:
        """Make the chosen layer, one of her own, an ordinary layer again."""
        self._ids = [each for each in self._ids if each != self._current_id]
        self.choose(None)

    def edit(self, add: Sequence[Change] = (), remove: Sequence[int] = ()) -> None:
        """Add changes to the chosen scenario, and remove those at these positions in `changes()`.

        With none chosen, this starts one. A layer that is not laid out as ours is copied first.
        """
        original = self.current
        if original is None:
            layer = self.create()
        elif files.takes_any_change(original):
            layer = original
        elif layer := self.copy():
            self._ids.remove(original.id())
            sentence = tr("The layer '{}' is left as it was. Your changes go into '{}'.")
            self._workspace.tell(sentence.format(original.name(), layer.name()))
        if layer is not None:
            features, earlier = list(layer.getFeatures()), self._earlier
            if self._write(layer, features_for(layer, add), [features[at].id() for at in remove]):
                self._earlier = [*earlier, features]
            self._announce(self.changes())

    def undo(self) -> None:
        """Take back the last `edit`."""
        layer = self.current
        if layer is not None and self._earlier:
            *earlier, features = self._earlier
            if self._write(layer, features, layer.allFeatureIds()):
                self._earlier = earlier
            self._announce(self.changes())

    def shut_down(self) -> None:
        self._settled.timeout.disconnect()

    def _write(self, layer: QgsVectorLayer, add: list[QgsFeature], remove: list[int]) -> bool:
        try:
            files.edit(layer, add, remove)
        except OSError as error:
            cause = geopackage.cause_of_failure(file_of(layer), error)
            sentence = tr("The scenario '{}' could not be saved: {}.")
            self._workspace.warn(sentence.format(layer.name(), cause))
            return False
        return True

    def _refuses(self, layer: QgsVectorLayer) -> bool:
        """Say why, if the layer cannot be a scenario."""
        if not layer.isValid():
            sentence = tr("The scenario '{}' cannot be read; repair its data source in Layers.")
        elif not layer.crs().isValid():
            sentence = tr("The layer '{}' has no CRS; set it in the layer's properties.")
        elif layer.featureCount() > _MOST_CHANGES:
            sentence = tr(
                "The layer '{}' has over {:,} features; select some, and press Close selected."
            )
        else:
            return False
        self._workspace.warn(sentence.format(layer.name(), _MOST_CHANGES))
        return True

    def _remember(self) -> None:
        self._workspace.remember(_STATE_KEY, {"ids": self._ids, "current": self._current_id})

    def _restore(self) -> None:
        state, before = self._workspace.remembered(_STATE_KEY) or {}, self.changes()
        self._ids, self._current_id = state.get("ids", []), state.get("current", "")
        self._earlier = []
        self._announce(before)

    @pyqtSlot()
    def _read_soon(self) -> None:
        self._settled.start()

    @pyqtSlot()
    def _note_edit(self) -> None:
        self._edited.add(self.sender().id())
        self._read_soon()

    @pyqtSlot()
    def _forget_edits(self) -> None:
        """Undoing our last edit would undo hers too."""
        self._earlier = []

    def _read_layers(self) -> None:
        self._announce(self.changes())

    def _announce(self, before: dict[str, Any] | None) -> None:
        """Find and read the scenarios again. `before` is what `changes()` last gave."""
        self._settled.stop()
        if self.current is not None and self._refuses(self.current):
            self._current_id = ""
        found = filter(files.has_scenario_fields, QgsProject.instance().mapLayers().values())
        self._ids += [
            x.id() for x in found if x.id() not in self._ids and not project_layers.role_of(x)
        ]
        layers = self.layers()
        self._ids = [each.id() for each in layers]
        for layer in set(layers) - self._watched:
            self._watch(layer)
            self._edited.add(layer.id())
        self._watched = set(layers)
        self._collections = {
            x.id(): self._read(x) if x.id() in self._edited else self._collections[x.id()]
            for x in layers
        }
        self._edited.clear()
        self.listed.emit()
        if self.changes() != before:
            self.changed.emit()

    def _watch(self, layer: QgsVectorLayer) -> None:
        self._file_names.watch(layer)
        layer.layerModified.connect(self._forget_edits)
        for signal in (
            *(layer.layerModified, layer.afterCommitChanges, layer.afterRollBack),
            *(layer.dataChanged, layer.subsetStringChanged, layer.crsChanged, layer.nameChanged),
            layer.dataSourceChanged,
        ):
            signal.connect(self._note_edit)

    def _read(self, layer: QgsVectorLayer) -> dict[str, Any]:
        """Empty if it cannot be read."""
        if not layer.isValid() or layer.featureCount() > _MOST_CHANGES:
            return {}
        try:
            return LayerSource.of_layer(layer).feature_collection()
        except EngineError as error:
            self._workspace.fail(error)
            return {}
