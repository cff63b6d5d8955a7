"""Edits a period, by typing or with the mouse."""

from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import Any

from qgis.PyQt.QtCore import QDate, QLocale, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDateEdit,
    QLabel,
    QLineEdit,
    QMenu,
    QToolButton,
    QWidget,
    QWidgetAction,
)

from ...bridge.messages import tr
from ...period_text import (
    DAY_MINUTES,
    EVERY_DAY,
    EXAMPLE,
    WEEKDAYS,
    WEEKEND,
    PeriodParts,
    PeriodTextError,
    clock_text,
    parse_period,
)
from .builders import Text, button, column, form, row

_ONE_DAY = timedelta(days=1)
_STEP_MINUTES = 30


class PeriodEdit(QWidget):
    changed = pyqtSignal()  #: The user has changed `text()`.

    def __init__(self) -> None:
        super().__init__()
        self._text = ""
        self.line = QLineEdit(clearButtonEnabled=True, accessibleName=tr("Period"))
        self.line.setToolTip(
            tr(
                "Dates, days and hours on the city's clock, such as {}. A trip is in the period if"
                " it departs in it."
            ).format(EXAMPLE)
        )
        self.chooser = PeriodChooser()
        self.choose_button = QToolButton(text=tr("Choose"))
        self.choose_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        menu = QMenu(self.choose_button)
        action = QWidgetAction(menu)
        action.setDefaultWidget(self.chooser)
        menu.addAction(action)
        self.choose_button.setMenu(menu)
        self._row = row(self.line, self.choose_button)
        layout = column(self, self._row)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        self.setFocusProxy(self.line)
        self.set_has_times(True)
        menu.aboutToShow.connect(lambda: self.chooser.show_period(self._text))
        self.chooser.chosen.connect(self._edit)
        self.chooser.finished.connect(menu.close)
        self.line.editingFinished.connect(lambda: self._edit(self.line.text()))
        self.line.textChanged.connect(self._notice_clearing)

    def add_label(self, text: str) -> None:
        label = QLabel(text)
        label.setBuddy(self.line)
        self._row.insertWidget(0, label)

    def text(self) -> str:
        """The period for the engine; "" for all trips, as always in a study without times."""
        return self._text if self._has_times else ""

    def set_text(self, text: str) -> None:
        self._text = text.strip()
        self.line.setText(self._text)
        if not self.line.hasFocus():
            self.line.setCursorPosition(0)  # So that a long period shows its start.

    def set_has_times(self, has_times: bool) -> None:
        """Without times in the study, the editor is disabled and says why."""
        self._has_times = has_times
        self.line.setEnabled(has_times)
        self.choose_button.setEnabled(has_times)
        hint = tr("All times, or type: Mon-Fri 7-10") if has_times else tr("No trips with times")
        self.line.setPlaceholderText(hint)

    def _notice_clearing(self, text: str) -> None:
        if not text:
            self._edit("")

    def _edit(self, text: str) -> None:
        if text.strip() != self._text:
            self.set_text(text)
            self.changed.emit()


class PeriodChooser(QWidget):
    """A range of dates, the days and a range of hours. Each changes only its part of a period."""

    chosen = pyqtSignal(str)
    finished = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self._parts = PeriodParts()
        self.has_dates = QCheckBox(tr("Only"))
        self.first, self.last = (
            QDateEdit(calendarPopup=True, displayFormat="ddd yyyy-MM-dd", accessibleName=name)
            for name in (tr("First date"), tr("Last date"))
        )
        self.days = [
            QCheckBox(QLocale().dayName(day + 1, QLocale.FormatType.ShortFormat))
            for day in sorted(EVERY_DAY)
        ]
        self.start = QComboBox(accessibleName=tr("From this time"))
        self.end = QComboBox(accessibleName=tr("Up to this time"))
        for minutes in range(0, DAY_MINUTES, _STEP_MINUTES):
            self.start.addItem(clock_text(minutes), minutes)
            self.end.addItem(clock_text(minutes + _STEP_MINUTES), minutes + _STEP_MINUTES)
        kinds_of_day = row(
            button(tr("Every day"), lambda: self._choose(days=EVERY_DAY)),
            button(tr("Weekdays"), lambda: self._choose(days=WEEKDAYS)),
            button(tr("Weekend"), lambda: self._choose(days=WEEKEND)),
        )
        whole_day = button(tr("All day"), lambda: self._choose(hours=()))
        fields = form(
            (tr("Dates"), row(self.has_dates, self.first, self.last)),
            (tr("Days"), kinds_of_day),
            ("", row(*self.days)),
            (tr("Hours"), row(self.start, self.end, whole_day)),
        )
        self.count = Text()  #: For the editor's owner to fill.
        column(self, fields, self.count, button(tr("Done"), self.finished.emit))
        self.has_dates.clicked.connect(self._choose_dates)
        for date in (self.first, self.last):
            date.setKeyboardTracking(False)
            date.dateChanged.connect(self._date_changed)
        for day in self.days:
            day.clicked.connect(self._choose_days)
        for hour in (self.start, self.end):
            hour.activated.connect(self._choose_hours)

    def set_dates(self, trips: dict[str, Any]) -> None:
        """Offer the dates of a study's trips."""
        first, last = (
            QDate.fromString(trips[key], Qt.DateFormat.ISODate)
            for key in ("first_date", "last_date")
        )
        for editor, date in ((self.first, first), (self.last, last)):
            editor.blockSignals(True)
            editor.setDateRange(first, last)
            editor.setDate(date)
            editor.blockSignals(False)

    def show_period(self, text: str) -> None:
        try:
            self._parts = parts = parse_period(text)
        except PeriodTextError:
            self._parts = parts = PeriodParts()
        self.has_dates.setChecked(bool(parts.dates))
        if parts.dates:
            start, end = parts.dates[0]
            for editor, moment in ((self.first, start), (self.last, end - timedelta(seconds=1))):
                editor.blockSignals(True)
                editor.setDate(moment.date())
                editor.blockSignals(False)
        for day, box in enumerate(self.days):
            box.setChecked(day in parts.days)
        hours = parts.hours[0] if parts.hours else (0, DAY_MINUTES)
        for combo, minutes in zip((self.start, self.end), hours, strict=True):
            combo.setCurrentIndex(combo.findText(clock_text(minutes - minutes % _STEP_MINUTES)))

    def _choose(self, **change: Any) -> None:
        text = replace(self._parts, **change).text
        self.show_period(text)
        self.chosen.emit(text)

    def _date_changed(self, date: QDate) -> None:
        """A date that passes the other takes it along."""
        if self.first.date() > self.last.date():
            self.first.setDate(date)
            self.last.setDate(date)
        self._choose_dates(is_limited=True)

    def _choose_dates(self, is_limited: bool) -> None:
        first, last = (
            datetime.combine(each.date().toPyDate(), time.min) for each in (self.first, self.last)
        )
        self._choose(dates=((first, last + _ONE_DAY),) if is_limited else ())

    def _choose_days(self) -> None:
        self._choose(days=frozenset(day for day, box in enumerate(self.days) if box.isChecked()))

    def _choose_hours(self) -> None:
        start, end = self.start.currentData() or 0, self.end.currentData() or DAY_MINUTES
        if end == start:
            end += _STEP_MINUTES
        self._choose(hours=() if end - start == DAY_MINUTES else ((start, end),))
