"""Edits a departure as a kind of day and a time of day.

The engine writes one as "08:30" for a working day, "weekend 08:30", or in ISO 8601 for a date.
"""

import re

from qgis.PyQt.QtCore import QDate, QLocale, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QWidget

from ...bridge.messages import tr
from ..widgets.builders import narrow, row

_WEEKEND = "weekend "
_DEFAULT_TIME = "08:00"
#: Positions in the list of days. A date is only listed while the departure has one.
_ANY_TIME, _DATE = 0, 3


def read_time(text: str) -> str | None:
    """Gives "08:30" for 8:30, 8.30, 8h30 or 0830, and "08:00" for 8. None for anything else."""
    parts = re.fullmatch(r"([01]?[0-9]|2[0-3])(?:[:.h]?([0-5][0-9]))?", text.strip())
    return f"{int(parts[1]):02}:{parts[2] or '00'}" if parts else None


def describe(at: str) -> str:
    """A departure in words, such as "Working day 08:30"."""
    prefix, time = _split(at)
    return f"{_day_name(prefix)} {time}"


def _split(at: str) -> tuple[str, str]:
    """All that comes before the time of day, and that time to the minute."""
    start = at.index(":") - len("08")
    return at[:start], at[start : start + len("08:30")]


def _day_name(prefix: str) -> str:
    if not prefix:
        return tr("Working day")
    if prefix == _WEEKEND:
        return tr("Weekend")
    date = QDate.fromString(prefix.removesuffix("T"), Qt.DateFormat.ISODate)
    return str(QLocale().toString(date, "ddd yyyy-MM-dd"))


class DepartureEditor(QWidget):
    edited = pyqtSignal()  #: The user has changed `at`.
    refused = pyqtSignal(str)  #: What she typed is no time; here is a sentence that says so.

    def __init__(self) -> None:
        super().__init__()
        self.at: str | None = None
        self._last_time = _DEFAULT_TIME
        self.day = narrow(QComboBox())
        self.day.setAccessibleName(tr("Kind of day"))
        self.day.addItem(tr("Any time"), None)
        for prefix in ("", _WEEKEND):
            self.day.addItem(_day_name(prefix), prefix)
        self.time = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.time.setAccessibleName(tr("Time of day"))
        self.time.setToolTip(tr("The time on the city's clocks. Type one, or pick one."))
        self.time.addItems([f"{hour:02}:{minute:02}" for hour in range(24) for minute in (0, 30)])
        self.time.setCompleter(None)  # It would complete a typed 1 to 10:00.
        self.time.lineEdit().setPlaceholderText(tr("hh:mm"))
        self.setLayout(row(self.day, self.time))
        self.setFocusProxy(self.day)
        self.show_departure(None)
        self.day.activated.connect(self._day_chosen)
        self.time.activated.connect(self._time_entered)
        self.time.lineEdit().editingFinished.connect(self._time_entered)

    def set_has_times(self, has_times: bool) -> None:
        """Without times in the study, the editor is disabled and says why."""
        self.setEnabled(has_times)
        self.time.setVisible(has_times)
        self.day.setItemText(
            _ANY_TIME, tr("Any time") if has_times else tr("The trips have no times")
        )

    def show_departure(self, at: str | None) -> None:
        self.at = at
        prefix, time = _split(at) if at else (None, "")
        self._last_time = time or self._last_time
        self.day.removeItem(_DATE)
        if prefix not in (None, "", _WEEKEND):
            self.day.addItem(_day_name(prefix), prefix)
        self.day.setCurrentIndex(_ANY_TIME if prefix is None else self.day.findData(prefix))
        self.time.setCurrentIndex(self.time.findText(time))
        self.time.setEditText(time)

    def _day_chosen(self, index: int) -> None:
        if index == _ANY_TIME:
            self._edit(None)
        else:
            self._edit(self.day.itemData(index) + self._last_time)

    def _time_entered(self) -> None:
        typed = self.time.currentText().strip()
        if not typed:
            self._edit(None)
        elif (time := read_time(typed)) is not None:
            self._edit((self.day.currentData() or "") + time)
        else:
            self.show_departure(self.at)
            self.refused.emit(tr("'{}' is not a time of day; type one like 17:30.").format(typed))

    def _edit(self, at: str | None) -> None:
        # A test trip's departure has seconds, which are not shown. Leaving them out is no change.
        is_same = at == self.at or bool(at and self.at and self.at.startswith(at))
        self.show_departure(self.at if is_same else at)
        if not is_same:
            self.edited.emit()
