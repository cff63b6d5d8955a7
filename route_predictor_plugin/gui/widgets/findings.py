"""Shows what the engine made of some inputs, or the question that it stopped with."""

import html
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QPushButton, QSizePolicy, QWidget

from ...bridge.messages import EngineError, tr
from ...settings import ImportSettings, MatchSettings, ScenarioSettings, describe
from .builders import Text, button, column, tooltip

#: Readable on light and dark themes alike.
_ATTENTION = "background-color: rgba(230, 159, 0, 0.25)"
_LABELS = {
    each.name: each.label
    for group in (ImportSettings, ScenarioSettings, MatchSettings)
    for each in describe(group)
}


class FindingsTable(Text):
    """First the rows that need attention, tinted; then the others, under their sources."""

    def fill(self, findings: Sequence[Mapping[str, Any]]) -> None:
        urgent = [each for each in findings if each["needs_attention"]]
        groups = {tr("Needs your attention"): urgent} if urgent else {}
        for each in findings:
            if not each["needs_attention"]:
                groups.setdefault(tr(each["source"]), []).append(each)
        self.say(*(f"{each['item']}: {each['value']}" for rows in groups.values() for each in rows))
        rows = []
        for title, members in groups.items():
            rows.append(f'<tr><td colspan="2"><b>{html.escape(title)}</b></td></tr>')
            rows += map(_row, members)
        self.setText(f'<table width="100%" cellspacing="0" cellpadding="1">{"".join(rows)}</table>')


class QuestionBox(QWidget):
    """An error's message, with a button for each answer if it is a question."""

    answered = pyqtSignal(dict)  #: The settings that the chosen answer stands for.

    def __init__(self) -> None:
        super().__init__()
        self.text = Text(is_bold=True)
        self.buttons: list[QPushButton] = []
        column(self, self.text).setContentsMargins(0, 0, 0, 0)

    def clear(self) -> None:
        self.text.say()
        while self.buttons:
            gone = self.buttons.pop()
            gone.hide()
            gone.deleteLater()

    def ask(self, error: EngineError) -> None:
        self.clear()
        self.text.say(error.message)
        for label, settings in error.answers.items():
            choose = partial(self.answered.emit, dict(settings))
            # A single ampersand would mark a shortcut.
            self.buttons.append(button(label.replace("&", "&&"), choose, tooltip(label)))
            self.buttons[-1].setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self.layout().addWidget(self.buttons[-1])


def _row(finding: Mapping[str, Any]) -> str:
    item, value = html.escape(finding["item"]), html.escape(finding["value"])
    if finding["needs_attention"]:
        if finding["setting"] in _LABELS:
            value += f" <i>{tr('Setting: {}').format(tr(_LABELS[finding['setting']]))}</i>"
        source = html.escape(tr(finding["source"]))
        return (
            f'<tr style="{_ATTENTION}"><td width="36%">{source}: {item}</td><td>{value}</td></tr>'
        )
    if not item:
        return f'<tr><td colspan="2">{value}</td></tr>'
    return f'<tr><td width="36%">{item}</td><td>{value}</td></tr>'
