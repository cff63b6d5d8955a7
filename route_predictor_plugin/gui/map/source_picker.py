"""Chooses an input: a layer of the project, a file, or a folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProject, QgsVectorLayer
from qgis.gui import QgsMapLayerComboBox
from qgis.PyQt.QtCore import QTimer, pyqtSignal, pyqtSlot
from qgis.PyQt.QtWidgets import QMenu, QToolButton, QWidget

from ...bridge.messages import tr
from ...bridge.sources import LayerSource
from ..widgets import dialogs
from ..widgets.builders import narrow, row, tooltip
from .project_layers import role_of


class SourcePicker(QWidget):
    changed = pyqtSignal()
    edited = pyqtSignal()  #: The chosen layer was edited or filtered.

    def __init__(
        self,
        title: str,
        kinds: Qgis.LayerFilter,
        *,
        takes_folder: bool = False,
        offered_role: str = "",
    ) -> None:
        """Of the plugin's layers, only the one with `offered_role` is offered."""
        super().__init__()
        self._offered_roles = ("", offered_role)
        self._title = title
        self._listed_path = ""  #: The last file browsed to, which stays in the list.
        self.combo = QgsMapLayerComboBox()
        self.combo.setFilters(Qgis.LayerFilters(kinds))
        self.combo.setAllowEmptyLayer(True, tr("None"))  # With no text, its list is clipped.
        self.combo.setCurrentIndex(0)
        self.combo.setAccessibleName(title)
        self._browse = QToolButton(text="…", toolTip=tr("Choose a file, without loading it"))
        if takes_folder:
            menu = QMenu(self)
            menu.addAction(tr("File…"), self._choose_file)
            menu.addAction(tr("Folder…"), self._choose_folder)
            self._browse.setMenu(menu)
            self._browse.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        else:
            self._browse.clicked.connect(self._choose_file)
        self.setLayout(row(narrow(self.combo), self._browse))
        self.setFocusProxy(self.combo)
        self._layer_id = ""
        self._watched: QgsVectorLayer | None = None
        self._edits = 0  #: Rises with each edit of a layer that is chosen at the time.
        self._chosen_path = ""
        # The combo changes its own index as layers come and go; wait until it has settled.
        self._settled = QTimer(self, singleShot=True, timeout=self._settle)
        self.combo.activated.connect(self._item_activated)
        QgsProject.instance().layersAdded.connect(self._layers_changed)
        QgsProject.instance().layersRemoved.connect(self._layers_changed)
        self._settle()

    @property
    def layer(self) -> QgsVectorLayer | None:
        return QgsProject.instance().mapLayer(self._layer_id)

    @property
    def name(self) -> str:
        """Empty while nothing is chosen."""
        return self.layer.name() if self.layer is not None else Path(self._chosen_path).name

    def layers(self) -> list[QgsVectorLayer]:
        offered = (self.combo.layer(index) for index in range(self.combo.count()))
        return [layer for layer in offered if layer is not None and not role_of(layer)]

    def source(self) -> LayerSource | str | None:
        if self.layer is not None:
            return LayerSource.of_layer(self.layer)
        return self._chosen_path or None

    def set_layer(self, layer: QgsVectorLayer | None) -> None:
        self._choose("" if layer is None else layer.id(), "")

    def set_path(self, path: str) -> None:
        if path:
            self._listed_path = path
            self.combo.setAdditionalItems([Path(path).name])
            self._choose("", path)

    def state(self) -> dict[str, Any]:
        """The choice, as a project saves it."""
        path = self._chosen_path
        relative = QgsProject.instance().writePath(path) if path else ""
        return {
            "layer": self._layer_id,
            "path": path,
            "relative_path": relative,
            "edits": self._edits,
        }

    def fingerprint(self) -> list[object]:
        """Differs once the choice or its data has changed. Moving its file changes nothing."""
        layer = self.layer
        if layer is None:
            file = Path(self._chosen_path)
            return [file.name, file.stat().st_mtime if file.is_file() else None]
        # QGIS touches a GeoPackage even to read it, so that file's time says nothing.
        return [layer.id(), layer.subsetString(), layer.featureCount(), self._edits]

    def restore(self, state: Mapping[str, Any] | None) -> None:
        """Prefers the file beside the project, in case the two were moved together."""
        state, project = state or {}, QgsProject.instance()
        beside = project.readPath(state.get("relative_path", ""))
        path = beside if beside and Path(beside).exists() else state.get("path", "")
        if path:
            self.set_path(path)
        else:
            self.combo.setAdditionalItems([])
            self.set_layer(project.mapLayer(state.get("layer", "")))
        self._edits = state.get("edits", 0)

    def shut_down(self) -> None:
        self._settled.stop()
        QgsProject.instance().layersAdded.disconnect(self._layers_changed)
        QgsProject.instance().layersRemoved.disconnect(self._layers_changed)

    def _choose(self, layer_id: str, path: str) -> None:
        is_new = (layer_id, path) != (self._layer_id, self._chosen_path)
        self._layer_id, self._chosen_path = layer_id, path
        if self.layer is not None and self.layer is not self._watched:
            self._watched = self.layer
            self.layer.layerModified.connect(self._count_edit)
            self.layer.subsetStringChanged.connect(self._count_edit)
        if self.layer is not None:
            self.combo.setLayer(self.layer)
        else:
            self.combo.setCurrentIndex(self.combo.count() - 1 if path else 0)
        self.combo.setToolTip(tooltip(path) if path else "")
        if is_new:
            self.changed.emit()

    @pyqtSlot()
    def _count_edit(self) -> None:
        if self.sender() is self.layer:
            self._edits += 1
            self.edited.emit()

    def _item_activated(self, index: int) -> None:
        """The list has an empty item, then the layers, then perhaps a file."""
        if (layer := self.combo.currentLayer()) is not None:
            self.set_layer(layer)
        else:
            self._choose("", self._listed_path if index > 0 else "")

    def _layers_changed(self) -> None:
        self._settled.start()

    def _settle(self) -> None:
        layers = QgsProject.instance().mapLayers().values()
        self.combo.setExceptedLayerList(
            [layer for layer in layers if role_of(layer) not in self._offered_roles]
        )
        self._choose(self._layer_id if self.layer is not None else "", self._chosen_path)

    def _choose_file(self) -> None:
        self.set_path(dialogs.file_to_read(self, self._title))

    def _choose_folder(self) -> None:
        self.set_path(dialogs.folder_to_read(self, self._title))
