"""What each change of the chosen scenario caught, as a list and on the map."""

from collections.abc import Callable

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QModelIndex, Qt
from qgis.PyQt.QtWidgets import QAbstractItemView, QListWidget, QListWidgetItem, QWidget

from ...bridge.messages import EngineError, tr
from ...layers import Answer, LayerType
from ..map import project_layers
from ..map.places import Line, point_out
from ..widgets import formats
from ..widgets.builders import Text, button, column, row
from ..workspace import Workspace
from .changes import lines_of
from .scenario_layers import ScenarioLayers
from .styles import PROBLEM, style_caught

_ROLE = "caught"
_CAUGHT = LayerType(_ROLE, "Changed roads", "LineString", {"row": "integer", "change": "text"})


class ChangeList(QWidget):
    def __init__(self, workspace: Workspace, scenarios: ScenarioLayers) -> None:
        super().__init__()
        self._workspace, self._scenarios = workspace, scenarios
        #: For each change, what the engine made of it. None until it has answered.
        self.caught: list[Answer] | None = []
        self._listed: list[int] = []  #: The position in `caught` of each of the list's rows.
        self._waiting: list[Callable[[list[Answer]], None]] = []
        self.summary = Text(is_bold=True)
        self.rows = QListWidget(wordWrap=True, alternatingRowColors=True)
        self.rows.setAccessibleName(tr("What each change caught"))
        self.rows.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.rows.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.rows.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.rows.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.rows.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        tip = tr("Remove the changes that are selected in the list")
        self.remove_button = button(tr("Remove"), self._remove, tip, "/mActionDeleteSelected.svg")
        tip = tr("Take back the last thing that was added or removed here")
        self.undo_button = button(tr("Undo"), scenarios.undo, tip, "/mActionUndo.svg")
        buttons = row(self.summary, self.remove_button, self.undo_button)
        buttons.setStretchFactor(self.summary, 1)
        column(self, buttons, self.rows).setContentsMargins(0, 0, 0, 0)
        self.rows.itemSelectionChanged.connect(self._update_controls)
        self.rows.clicked.connect(self._zoom)
        scenarios.listed.connect(self._update_controls)
        scenarios.changed.connect(self._check)
        workspace.replaced.connect(self._waiting.clear)
        workspace.replaced.connect(self._check)

    def when_checked(self, act: Callable[[list[Answer]], None]) -> None:
        """Call `act` with `caught`, once that describes the scenario as it now is."""
        self._waiting.append(act)
        self._call_waiting()

    def _call_waiting(self) -> None:
        while self._waiting and self.caught is not None:  # One that edits the scenario ends this.
            self._waiting.pop(0)(self.caught)

    def _check(self) -> None:
        changes = self._scenarios.changes()
        self._workspace.engine.forget(_ROLE)
        if changes is None or self._workspace.summary is None:
            self._show([])
            return
        self.caught = None
        self._update_controls()
        asked = {"changes": changes}
        self._workspace.ask("check_changes", asked, self._show, self._refuse, topic=_ROLE)

    def _refuse(self, error: EngineError) -> None:
        """List every change with the error, so that she can still remove them."""
        changes = self._scenarios.changes() or {"features": []}
        nothing = {"change": "", "description": "", "roads": [], "lines": []}
        self._show([{**nothing, "problem": error.message} for _ in changes["features"]])

    def _show(self, caught: list[Answer]) -> None:
        self.caught = caught
        problems = [at for at, each in enumerate(caught) if each["problem"]]
        sound = [at for at, each in enumerate(caught) if not each["problem"]]
        self._listed = [*problems, *reversed(sound)]  # The latest comes first.
        self.rows.clear()
        for at in self._listed:
            item = QListWidgetItem(
                f"{at + 1}. {caught[at]['problem'] or caught[at]['description']}"
            )
            if caught[at]["problem"]:
                item.setIcon(QgsApplication.getThemeIcon("/mIconWarning.svg"))
            self.rows.addItem(item)
        self.summary.say(_summary(len(caught), len(problems)))
        self._draw(caught)
        self._update_controls()
        self._call_waiting()

    def _draw(self, caught: list[Answer]) -> None:
        rows = [
            {"row": at + 1, "change": PROBLEM if each["problem"] else each["change"], "line": line}
            for at, each in enumerate(caught)
            for line in self._lines(at, each)
        ]
        if self._scenarios.current is None and self._workspace.summary is not None:
            project_layers.remove(project_layers.find(_ROLE))
            return
        # Without a study it is only emptied, as a print layout may refer to it.
        project_layers.draw_and_restyle(_ROLE, _CAUGHT, rows, style_caught)

    def _lines(self, position: int, caught: Answer) -> list[Line]:
        """A change that caught nothing is shown as it was drawn."""
        changes = self._scenarios.changes()
        return caught["lines"] or (lines_of(changes["features"][position]) if changes else [])

    def _update_controls(self) -> None:
        self.remove_button.setEnabled(bool(self.caught and self.rows.selectedItems()))
        self.undo_button.setEnabled(self._scenarios.can_undo)

    def _zoom(self, index: QModelIndex) -> None:
        if self.caught:
            position = self._listed[index.row()]
            lines = self._lines(position, self.caught[position])
            point_out(lines, self._workspace.iface.mapCanvas())

    def _remove(self) -> None:
        self._scenarios.edit(remove=[self._listed[x.row()] for x in self.rows.selectedIndexes()])


def _summary(changes: int, problems: int) -> str:
    text = tr("Changes: {}").format(formats.count(changes)) if changes else tr("No changes yet")
    if problems:
        text += tr(", with a problem: {}").format(formats.count(problems))
    return text
