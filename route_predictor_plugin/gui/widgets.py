"""Small builders that keep the pages alike, narrow, and free of rich text."""

import html
from collections.abc import Callable, Sequence

from qgis.core import QgsApplication
from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QTableWidget,
    QTableWidgetItem,
    QToolButton,
    QVBoxLayout,
    QWidget,
)


class Text(QLabel):
    """Wrapping plain text, which takes no room while it is empty."""

    def __init__(self, text: str = "", *, is_bold: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        # A long path has nowhere to wrap, and must not widen the dock.
        self.setMinimumWidth(1)
        font = self.font()
        font.setBold(is_bold)
        self.setFont(font)
        self.say(text)

    def say(self, *paragraphs: str) -> None:
        self.setText("\n".join(filter(None, paragraphs)))
        if self.parentWidget() is not None or not self.text():
            self.setVisible(bool(self.text()))


class Table(QTableWidget):
    """A read-only table that is as tall as its rows, up to `most_rows`."""

    def __init__(self, headers: Sequence[tuple[str, str]], *, most_rows: int = 16) -> None:
        super().__init__(0, len(headers))
        self._most_rows = most_rows
        for column, (title, tip) in enumerate(headers):
            self.setHorizontalHeaderItem(column, QTableWidgetItem(title))
            self.horizontalHeaderItem(column).setToolTip(tip)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setAlternatingRowColors(True)
        self.verticalHeader().hide()
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setMinimumSectionSize(0)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.hide()

    def fill(self, rows: Sequence[Sequence[str]], icons: Sequence[QIcon] = ()) -> None:
        self.setRowCount(len(rows))
        for row, cells in enumerate(rows):
            for column, text in enumerate(cells):
                item = QTableWidgetItem(text)
                item.setToolTip(tooltip(text))
                if column:
                    item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                elif icons:
                    item.setIcon(icons[row])
                self.setItem(row, column, item)
        self.setVisible(bool(rows))
        self.updateGeometry()

    def sizeHintForRow(self, row: int) -> int:
        return super().sizeHintForRow(row) + self.fontMetrics().height() // 3

    def sizeHint(self) -> QSize:
        rows = range(min(self.rowCount(), self._most_rows))
        height = self.horizontalHeader().sizeHint().height() + sum(map(self.rowHeight, rows))
        return QSize(super().sizeHint().width(), height + 2 * self.frameWidth())

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def resizeEvent(self, event: object) -> None:
        super().resizeEvent(event)
        self.resizeRowsToContents()
        self.updateGeometry()


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is rich text, so make it so, with the text escaped."""
    return f"<p>{html.escape(text)}</p>"


def button(text: str, on_click: Callable[[], object], tip: str = "", icon: str = "") -> QPushButton:
    made = QPushButton(QgsApplication.getThemeIcon(icon) if icon else QIcon(), text)
    made.setToolTip(tip)
    made.clicked.connect(lambda: on_click())
    return made


def icon_button(icon: str, tip: str, on_click: Callable[[], object]) -> QToolButton:
    made = QToolButton()
    made.setIcon(QgsApplication.getThemeIcon(icon))
    made.setToolTip(tip)
    made.setAccessibleName(tip)
    made.clicked.connect(lambda: on_click())
    return made


def narrow(combo: QComboBox) -> QComboBox:
    """Keep a long item from widening the dock."""
    combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo.setMinimumContentsLength(6)
    combo.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return combo


def row(*parts: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        layout.addWidget(part)
    return layout


def column(parent: QWidget, *parts: QWidget | QLayout) -> QVBoxLayout:
    layout = QVBoxLayout(parent)
    for part in parts:
        (layout.addLayout if isinstance(part, QLayout) else layout.addWidget)(part)
    return layout


def form(*rows: tuple[str, QWidget | QLayout]) -> QFormLayout:
    layout = QFormLayout()
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for label, part in rows:
        layout.addRow(label, part)
    return layout


def group(
    title: str, *parts: QWidget | QLayout, is_collapsed: bool = False
) -> QgsCollapsibleGroupBoxBasic:
    box = QgsCollapsibleGroupBoxBasic(title)
    # Expanding a group shows its direct children, also those that were hidden on purpose.
    inner = QWidget()
    column(inner, *parts).setContentsMargins(0, 0, 0, 0)
    column(box, inner).setContentsMargins(6, 6, 6, 6)
    box.setCollapsed(is_collapsed)
    box.findChild(QToolButton, "collapseButton").setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return box
