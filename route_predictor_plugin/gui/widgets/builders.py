"""Builders of labels, buttons and layouts. They escape users' text, and suit a narrow dock."""

import html
from collections.abc import Callable

from qgis.core import Qgis, QgsApplication
from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsMessageBarItem
from qgis.PyQt.QtCore import QSize, Qt, QTimer
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QTextBrowser,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ...bridge.messages import TITLE

_LAYOUT_MS = 100
_LEAST_SCROLLING_LINES = 6


class Text(QLabel):
    """Wrapping paragraphs, never read as markup. It takes no room while it is empty."""

    def __init__(self, text: str = "", *, is_bold: bool = False) -> None:
        super().__init__()
        self.said = ""  #: The paragraphs, as plain text.
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setWordWrap(True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        font = self.font()
        font.setBold(is_bold)
        self.setFont(font)
        self.say(text)

    def say(self, *paragraphs: str) -> None:
        self.said = "\n".join(filter(None, paragraphs))
        opening = f'<p style="margin: 0 0 {self.fontMetrics().height() // 4}px">'
        self.setText("".join(opening + html.escape(each) for each in self.said.splitlines()))
        if not self.said:
            self.hide()
        elif self.parentWidget() is not None:  # Without a parent, it would open as a window.
            self.show()

    def sizeHint(self) -> QSize:
        """Ask for no width, so that a long word such as a path cannot widen the dock."""
        return QSize(1, self.fontMetrics().height())

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is rich text, so make it so, with the text escaped."""
    return f"<p>{html.escape(text)}</p>"


def message_item(
    sentence: str, level: Qgis.MessageLevel, duration_s: int, width: int
) -> QgsMessageBarItem:
    """A message for a bar of this width, tall enough to show it all. QGIS shows only one line."""
    item = QgsMessageBarItem(TITLE, html.escape(sentence, quote=False), level, duration_s)
    font, text = item.fontMetrics(), item.findChild(QTextBrowser)
    buttons_width = 12 * font.height()
    text_width = max(width - buttons_width, buttons_width)
    lines = 1 + font.horizontalAdvance(f"{TITLE}: {sentence}") // text_width
    height_em = lines + 0.9  # With the margins.
    heights = f"min-height: {height_em}em; max-height: {height_em}em"
    text.setStyleSheet(f"{text.styleSheet()} QTextEdit {{ {heights} }}")
    return item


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


def scroll_to(widget: QWidget) -> None:
    """Scroll the widget's page to it, once Qt has laid out whatever has just changed."""
    area = widget.parentWidget()
    while area is not None and not isinstance(area, QScrollArea):
        area = area.parentWidget()
    if area is not None:
        # The widget owns the timer, so that it never fires for a widget that is gone.
        timer = QTimer(widget, singleShot=True, interval=_LAYOUT_MS)
        timer.timeout.connect(lambda: area.ensureWidgetVisible(widget))
        timer.timeout.connect(timer.deleteLater)
        timer.start()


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
        if isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


def scrolling(*parts: QWidget) -> QScrollArea:
    """A column that scrolls in the room that is left, so that long results move no control."""
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
    policy.setVerticalStretch(1)
    area.setSizePolicy(policy)
    area.setMinimumHeight(_LEAST_SCROLLING_LINES * area.fontMetrics().height())
    area.setWidget(QWidget())
    layout = column(area.widget(), *parts)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addStretch()
    return area


def form(*rows: tuple[str, QWidget | QLayout]) -> QFormLayout:
    layout = QFormLayout()
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    layout.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapLongRows)
    for label, part in rows:
        layout.addRow(label, part)
    return layout


def group(
    title: str, *parts: QWidget | QLayout, is_collapsed: bool = False
) -> QgsCollapsibleGroupBoxBasic:
    box = QgsCollapsibleGroupBoxBasic(title)
    # Expanding shows all of a group's direct children, even hidden ones; so it gets only one.
    inner = QWidget()
    column(inner, *parts).setContentsMargins(0, 0, 0, 0)
    column(box, inner).setContentsMargins(6, 6, 6, 6)
    box.setCollapsed(is_collapsed)
    box.findChild(QToolButton, "collapseButton").setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return box
