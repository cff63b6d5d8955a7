"""The files behind the layers of a job that she may run many times."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from ..bridge.file_layers import layers_reading
from .map import project_layers
from .study_layers import dock_folder
from .workspace import Workspace


def new_run_file(workspace: Workspace, kind: str) -> Path:
    """Its name ends with the study's network, so that an anonymised match can remove it."""
    name = f"{kind} {datetime.now():%Y-%m-%d %H%M%S-%f} of {workspace.network[-8:]}.gpkg"
    return dock_folder(workspace.folder, "results") / name


def next_run(kind: str) -> int:
    """The number of a new run, where each run's layers have the role "kind/number"."""
    names = (project_layers.role_of(each).partition("/")[2] for each in project_layers.find(kind))
    return 1 + max((int(each) for each in names if each.isdigit()), default=0)


class RunFiles:
    """Deletes the files of earlier runs, unless a layer reads them or a saved project might."""

    def __init__(self, workspace: Workspace) -> None:
        self._unsaved: set[Path] = set()
        workspace.saving.connect(self._unsaved.clear)

    def replace_with(self, file: Path) -> None:
        """Call this once the new file's layers have taken the place of the old ones."""
        for old in [each for each in self._unsaved if not layers_reading(each)]:
            with suppress(OSError):  # Windows may still hold it open; then try again next time.
                old.unlink(missing_ok=True)
                self._unsaved.remove(old)
        self._unsaved.add(file)
