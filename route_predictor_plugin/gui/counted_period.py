"""A period's editor that follows the open study, and shows how many trips the period holds."""

from typing import Any

from ..bridge.messages import EngineError, tr
from .widgets import formats
from .widgets.builders import Text
from .widgets.period import PeriodEdit
from .workspace import Workspace


class CountedPeriod(PeriodEdit):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._topic = f"period {id(self)}"
        self.count = Text()
        self.layout().addWidget(self.count)
        workspace.replaced.connect(self._follow_study)
        self._follow_study()

    def set_text(self, text: str) -> None:
        super().set_text(text)
        self._count_trips()

    def _follow_study(self) -> None:
        summary = self._workspace.summary
        self.set_has_times(bool(summary and summary["has_times"]))
        if summary and summary["has_times"]:
            self._workspace.ask("period", {}, self.chooser.set_dates, topic=f"{self._topic} dates")
        self._count_trips()

    def _count_trips(self) -> None:
        self._workspace.engine.forget(self._topic)
        self._say(tr("Counting the trips…") if self._workspace.summary else tr("No trips"))
        asked = {"period": self.text()}
        self._workspace.ask("period", asked, self._show, self._refuse, topic=self._topic)

    def _show(self, trips: dict[str, Any]) -> None:
        sentence = tr("Trips: {}").format(formats.count(trips["trips"]))
        if trips["days"] == 1:
            sentence += tr(", on {first_date}").format(**trips)
        elif trips["days"]:
            sentence += tr(", {first_date} to {last_date}").format(**trips)
        self._say(sentence)

    def _refuse(self, error: EngineError) -> None:
        self._say(error.message)

    def _say(self, sentence: str) -> None:
        """The chooser covers the count while it is open, so it shows it too."""
        self.count.say(sentence)
        self.chooser.count.say(sentence)
