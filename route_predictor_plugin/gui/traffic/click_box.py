"""What the boxes that answer a click share: the tool, the answer, its layers and its export."""

from collections.abc import Mapping
from typing import Any, ClassVar

from qgis.PyQt.QtCore import QEvent, pyqtSignal
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import EngineError, tr
from ...layers import Answer
from ..counted_period import CountedPeriod
from ..map import project_layers
from ..map.places import Place
from ..map.tools import ClickTool
from ..widgets.builders import Text, button, icon_button
from ..workspace import Workspace


class ClickBox(QWidget):
    """A subclass lays out `click_button`, `export_button` and `readout` with its own controls."""

    verb: ClassVar[str]
    roles: ClassVar[tuple[str, ...]]  #: Of the layers that it draws.
    changed = pyqtSignal()  #: Its `state` has changed.
    answered = pyqtSignal()  #: The answer is in its layers and widgets.

    def __init__(self, workspace: Workspace, period: CountedPeriod, label: str, hint: str) -> None:
        super().__init__()
        self._workspace, self._period, self._hint = workspace, period, hint
        self.place: Place | None = None
        self.answer: Answer | None = None
        self.click_button = button(label, lambda: self.tool.toggle(), hint)
        self.tool = ClickTool(workspace.iface.mapCanvas(), self.click_button)
        self.tools = [self.tool]
        self.export_button = icon_button("/mActionFileSaveAs.svg", tr("Export…"), self.export)
        self.export_button.setEnabled(False)
        self.readout = Text(hint)
        self.tool.clicked.connect(self.click)
        self.tool.dismissed.connect(lambda: self.click(None))
        period.changed.connect(self.ask)

    def options(self) -> dict[str, Any]:
        """The verb's arguments, other than the place and the period."""
        raise NotImplementedError

    def set_options(self, options: Mapping[str, Any]) -> None:
        """Any that is left out takes its default."""
        raise NotImplementedError

    def show_answer(self, answer: Answer | None) -> None:
        """Fill the widgets and draw the layers. With no answer, empty the widgets."""
        raise NotImplementedError

    def can_export(self, answer: Answer) -> bool:
        return bool(answer["trips"])

    def export(self) -> None:
        raise NotImplementedError

    def arguments(self) -> dict[str, Any]:
        return {"place": self.place, "period": self._period.text(), **self.options()}

    def drawing_arguments(self) -> dict[str, Any]:
        """For the answer that is drawn, which may hold less than an export."""
        return self.arguments()

    def state(self) -> dict[str, Any]:
        return {"place": self.place, "options": self.options()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.place = state.get("place")
        self.set_options(state.get("options", {}))
        self._ask()

    def click(self, place: Place | None) -> None:
        self.place = place
        for layer in project_layers.find(*self.roles):
            project_layers.reveal(layer)
        self.ask()

    def ask(self) -> None:
        self._ask()
        self.changed.emit()

    def showEvent(self, event: QShowEvent) -> None:
        if self.isEnabled() and not event.spontaneous():
            self.tool.start()

    def changeEvent(self, event: QEvent) -> None:
        """A study may finish opening while the box is already shown."""
        super().changeEvent(event)
        if event.type() == QEvent.Type.EnabledChange and self.isEnabled() and self.isVisible():
            self.tool.start()

    def _ask(self) -> None:
        self._workspace.engine.forget(self.verb)
        if self.place is None or self._workspace.summary is None:
            self._clear(self._hint)
        else:
            asked = self.drawing_arguments()
            self._workspace.ask(self.verb, asked, self._show, self._refuse, topic=self.verb)

    def _show(self, answer: Answer) -> None:
        self.answer = answer
        self.export_button.setEnabled(self.can_export(answer))
        self.show_answer(answer)
        self.answered.emit()

    def _refuse(self, error: EngineError) -> None:
        self._clear(error.message)

    def _clear(self, sentence: str) -> None:
        self.answer = None
        self.export_button.setEnabled(False)
        self.show_answer(None)
        self.readout.say(sentence)
        project_layers.empty(*self.roles)
