"""Makes a scenario's file follow its layer's name, as the command line names an option after it."""

from pathlib import Path

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSlot

from ...bridge.file_layers import delete_with_side_files, file_of, layers_reading
from ...bridge.messages import tr
from ..map import geopackage
from ..workspace import Workspace
from . import files


class FileNames(QObject):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        #: The files made since the project was last saved. No project on disk can refer to them.
        self.unsaved: set[Path] = set()
        self._renamed_ids: set[str] = set()  #: The layers whose files have yet to follow.
        # A layer's source must not be replaced from within one of its own signals.
        self._soon = QTimer(self, singleShot=True, timeout=self._follow_names)
        workspace.saving.connect(self.unsaved.clear)

    def watch(self, layer: QgsVectorLayer) -> None:
        layer.nameChanged.connect(self._note_name)
        layer.editingStopped.connect(self._soon.start)

    @pyqtSlot()
    def _note_name(self) -> None:
        self._renamed_ids.add(self.sender().id())
        self._soon.start()

    def _follow_names(self) -> None:
        """A layer that she is editing waits, as a new source would drop her unsaved edits."""
        for layer in map(QgsProject.instance().mapLayer, list(self._renamed_ids)):
            if layer is not None and not layer.isEditable():
                if files.is_misnamed(layer, self._workspace.folder):
                    self._rename_file(layer)
                self._renamed_ids.remove(layer.id())

    def _rename_file(self, layer: QgsVectorLayer) -> None:
        workspace = self._workspace
        old, new = file_of(layer), files.free_path(workspace.folder, layer.name())
        try:
            files.move_to_copy(layer, new)
        except OSError as error:
            sentence = tr("The scenario stays in '{}', as '{}' could not be written: {}.")
            cause = geopackage.cause_of_failure(new, error)
            workspace.warn(sentence.format(old.name, new.name, cause))
            return
        self.unsaved.add(new)
        is_unused = old in self.unsaved and not layers_reading(old)
        if not (is_unused and delete_with_side_files(old)):
            sentence = tr("The scenario is now in '{}'. The old '{}' stays, as it may be in use.")
            workspace.tell(sentence.format(new.name, old.name))
