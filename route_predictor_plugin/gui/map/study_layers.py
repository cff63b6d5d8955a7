"""A study's layers in the project. Their files lie in the study's folder, and go out of date."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from qgis.PyQt.QtCore import QObject

from ...bridge.messages import tr
from ...bridge.sources import open_layer
from ...bridge.tasks import engine_work
from ...layers import STUDY_LAYERS
from ..workspace import SHOWING, Workspace
from . import project_layers
from .study_styles import style_study_layer


def own_folder(study: str, name: str) -> Path:
    """A folder in the study for the dock's files. If it cannot be made, writing will say why."""
    with suppress(OSError):
        Path(study, name).mkdir(exist_ok=True)
    return Path(study, name)


class StudyLayers(QObject):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._writing: set[Path] = set()
        workspace.changed.connect(self._remove_stale)
        workspace.jobs.changed.connect(self._note_idle)

    def show(self, name: str, then: Callable[[], None] = lambda: None) -> None:
        path = self._path(name)

        def load(result: None = None) -> None:
            if path == self._path(name):
                self._load(name, path)
                then()

        if path.exists():
            load()
        elif path not in self._writing:
            study = self._workspace.folder
            own_folder(study, path.parent.name)
            work = engine_work("export", {"study": study, "name": name, "output": path})
            title = tr("Making the layer: {}").format(tr(STUDY_LAYERS[name].title))
            self._writing.add(path)
            self._workspace.run(title, work, load, topic=SHOWING)

    def _note_idle(self) -> None:
        if not self._workspace.jobs.is_running(SHOWING):
            self._writing.clear()

    def _path(self, name: str) -> Path:
        stamp = (
            self._workspace.stamp
            if STUDY_LAYERS[name].depends_on_models
            else self._workspace.version[-8:]
        )
        return Path(self._workspace.folder, "layers", f"{name}-{stamp}.gpkg")

    def _load(self, name: str, path: Path) -> None:
        layer = next(iter(project_layers.find(f"study/{name}")), None)
        if layer is None:
            layer = open_layer(path, tr(STUDY_LAYERS[name].title))
            if not layer.featureCount():
                self._workspace.tell(tr("{}: this study has none.").format(layer.name()))
                return
            layer.setReadOnly(True)
            style_study_layer(name, layer)
            project_layers.add(layer, f"study/{name}")
        project_layers.reveal_alone(layer)

    def _remove_stale(self) -> None:
        if self._workspace.summary is None:
            return
        current = {self._path(name).name for name in STUDY_LAYERS}
        shown = project_layers.find("study")
        project_layers.remove(each for each in shown if Path(each.source()).name not in current)
        # Old files can hold trips that the study has since anonymised.
        for name in STUDY_LAYERS:
            for file in self._path(name).parent.glob(f"{name}-{'[0-9a-f]' * 8}.gpkg*"):
                if not file.name.startswith(self._path(name).name):
                    with suppress(OSError):
                        file.unlink()
