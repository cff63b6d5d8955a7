"""A study's layers in the project. Their files are cached in the study's folder until stale."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsMapLayer, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QTimer

from ..bridge.file_layers import delete_with_side_files, file_of, layers_reading
from ..bridge.messages import tr
from ..bridge.sources import open_layer
from ..bridge.tasks import engine_work
from ..layers import STUDY_LAYERS
from .map import project_layers
from .map.places import bring_into_view
from .map.study_styles import style_streets, style_study_layer
from .workspace import SHOWING, Workspace

#: NAME-NETWORK-VERSION.gpkg, where the last two are hashes. Files from 0.1.0 have no NETWORK.
_FILE_NAME = re.compile(r"([a-z_]+)(?:-([0-9a-f]{8}))?-([0-9a-f]{8})\.gpkg")
#: An empty file with this suffix marks a file that a saved project shows as the user's own layer.
_IN_USE = ".in-use"
#: A layer with fewer lines is no map of a town. One with more is too slow to draw unasked.
_FEWEST_STREETS, _MOST_STREETS = 200, 200_000


def dock_folder(study: str, name: str) -> Path:
    """A folder in the study for the dock's files. If it cannot be made, writing will say why."""
    with suppress(OSError):
        Path(study, name).mkdir(exist_ok=True)
    return Path(study, name)


class StudyLayers(QObject):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        #: The files that are being exported, and what to call when each is ready.
        self._writing: dict[Path, list[Callable[[Path], None]]] = {}
        workspace.changed.connect(self._remove_stale)
        workspace.jobs.changed.connect(self._forget_ended_jobs)
        workspace.saving.connect(self._mark_files_in_use)

    def show(self, name: str, then: Callable[[], None] = lambda: None) -> None:
        """Add one of `STUDY_LAYERS` to the map, exporting it first if need be, and call `then`."""

        def load(path: Path) -> None:
            self._load(name, path)
            then()

        self._export(name, load)

    def show_streets(self) -> None:
        """Draw the study's streets in grey, unless the project has a map to click on."""
        summary = self._workspace.summary
        if summary is not None and summary["roads"] <= _MOST_STREETS and not _has_base_map():
            self._export("roads", self._load_streets)

    def _export(self, name: str, then: Callable[[Path], None]) -> None:
        path = self._path(name)

        def written(result: None) -> None:
            for waiting in self._writing.pop(path, []):
                if path == self._path(name):
                    waiting(path)

        if path.exists():
            then(path)
        elif path in self._writing:
            self._writing[path].append(then)
        else:
            study = self._workspace.folder
            dock_folder(study, path.parent.name)
            work = engine_work("export", {"study": study, "name": name, "output": path})
            title = tr("Making the layer: {}").format(tr(STUDY_LAYERS[name].title))
            self._writing[path] = [then]
            self._workspace.run(title, work, written, topic=SHOWING)

    def _forget_ended_jobs(self) -> None:
        if not self._workspace.jobs.is_running(SHOWING):
            self._writing.clear()

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}-{self._workspace.network[-8:]}-{self._version(name)}.gpkg"

    @property
    def _folder(self) -> Path:
        return Path(self._workspace.folder, "layers")

    def _version(self, name: str) -> str:
        workspace = self._workspace
        return workspace.stamp if STUDY_LAYERS[name].depends_on_models else workspace.version[-8:]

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
        elif not layer.isValid():  # Its file was missing when the project was opened.
            layer.setDataSource(str(path), layer.name(), "ogr")
        project_layers.reveal_alone(layer)

    def _load_streets(self, path: Path) -> None:
        project, canvas = QgsProject.instance(), self._workspace.iface.mapCanvas()
        summary = self._workspace.summary
        if summary is None or _has_base_map():
            return
        west, south, east, north = summary["extent"]
        is_first_layer = not project.mapLayers()
        layer = open_layer(path, tr("Streets"))
        layer.setReadOnly(True)
        style_streets(layer)
        project_layers.add(layer, "streets")
        project_layers.reveal(layer, expands=False)

        def look_at_city() -> None:
            project.setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
            bring_into_view([(west, south), (east, north)], canvas, always=True)

        if is_first_layer:  # QGIS is about to show it in degrees, in which a city looks squashed.
            QTimer.singleShot(0, look_at_city)

    def _is_current(self, file: Path) -> bool:
        return any(
            file.name.startswith(f"{name}-") and file.stem.endswith(self._version(name))
            for name in STUDY_LAYERS
        )

    def _remove_stale(self) -> None:
        summary = self._workspace.summary
        if summary is None:
            return
        if summary["is_anonymised"]:
            for file in self._files_with_earlier_trips():
                self._delete_for_privacy(file)
        shown = project_layers.find("study", "streets")
        project_layers.remove(each for each in shown if not self._is_current(file_of(each)))
        for file in self._folder.glob("*.gpkg"):
            is_in_use = layers_reading(file) or Path(f"{file}{_IN_USE}").exists()
            if _FILE_NAME.fullmatch(file.name) and not self._is_current(file) and not is_in_use:
                delete_with_side_files(file)

    def _files_with_earlier_trips(self) -> list[Path]:
        """Results count too: a road with one trip on it can lead to a home."""
        results = Path(self._workspace.folder, "results").glob("* of ????????.gpkg")
        return [
            *filter(self._has_trips_of_another_match, self._folder.glob("*.gpkg")),
            *(each for each in results if not each.stem.endswith(self._workspace.network[-8:])),
        ]

    def _has_trips_of_another_match(self, file: Path) -> bool:
        """Whether the file holds trips from an earlier matching, which may not be anonymised.

        Each matching makes a new network, so the network in the file's name tells them apart.
        """
        parts = _FILE_NAME.fullmatch(file.name)
        if parts is None or self._is_current(file):
            return False
        name, network, _ = parts.groups()
        has_trips = name in STUDY_LAYERS and "trip" in STUDY_LAYERS[name].fields
        return has_trips and network != self._workspace.network[-8:]

    def _delete_for_privacy(self, file: Path) -> None:
        sentence = tr("The layer '{}' was removed: it held trips that the study now anonymises.")
        for layer in layers_reading(file):
            if project_layers.is_changed(layer):
                self._workspace.warn(sentence.format(layer.name()))
            QgsProject.instance().removeMapLayer(layer)
        if not delete_with_side_files(file):
            sentence = tr(
                "{} holds trips that the study now anonymises, and could not be deleted; close"
                " whatever has it open, and delete it."
            )
            self._workspace.warn(sentence.format(file))

    def _mark_files_in_use(self) -> None:
        """Protect the files of changed layers from being deleted while another project is open."""
        if not self._workspace.folder:
            return
        for file in self._folder.glob("*.gpkg"):
            if any(map(project_layers.is_changed, layers_reading(file))):
                with suppress(OSError):
                    Path(f"{file}{_IN_USE}").touch()


def _has_base_map() -> bool:
    """Ours, ticked or not; or, of hers, a layer of tiles or of many lines."""

    def is_base_map(layer: QgsMapLayer) -> bool:
        if not isinstance(layer, QgsVectorLayer):
            return True
        has_lines = layer.geometryType() == Qgis.GeometryType.Line
        return has_lines and not 0 <= layer.featureCount() < _FEWEST_STREETS  # −1 is unknown.

    layers = QgsProject.instance().mapLayers().values()
    hers = (each for each in layers if not project_layers.role_of(each))
    return bool(project_layers.find("streets")) or any(map(is_base_map, hers))
