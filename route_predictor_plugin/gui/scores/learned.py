"""The costs that route choice learned, as one table for each group of them."""

from collections.abc import Mapping, Sequence
from typing import Any

from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import tr
from ..widgets import formats
from ..widgets.builders import Text, column
from ..widgets.table import FiguresTable


class LearnedCosts(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._introduction = Text()
        self.groups: dict[str, tuple[Text, FiguresTable]] = {}  #: Each one's heading and table.
        column(self, self._introduction).setContentsMargins(0, 0, 0, 0)

    def fill(self, model_title: str, costs: Sequence[Mapping[str, Any]]) -> None:
        self._introduction.say(tr("{}: drivers avoid what costs more.").format(model_title))
        for cost in costs:
            if cost["group"] not in self.groups:
                self._add_group(cost["group"])
        for group, (heading, table) in self.groups.items():
            own = [cost for cost in costs if cost["group"] == group]
            heading.say(f"{group} ({own[0]['unit']})" if own else "")
            table.fill(
                [[cost["label"], _figure(cost["value"]), _figure(cost["typical"])] for cost in own]
            )

    def _add_group(self, group: str) -> None:
        typical = tr("The cost that the model starts from, before it has seen a local trip")
        table = FiguresTable([("", ""), (tr("Learned"), ""), (tr("Typical"), typical)])
        self.groups[group] = Text(is_bold=True), table
        for widget in self.groups[group]:
            self.layout().addWidget(widget)


def _figure(value: float | None) -> str:
    return formats.number(value, 2 if value is not None and value < 10 else 0)
