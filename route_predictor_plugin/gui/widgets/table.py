"""The table of the pages: a name in each row, then figures, each with an optional range below."""

from collections.abc import Sequence

from qgis.PyQt.QtCore import QEvent, QModelIndex, QRect, QSize, Qt
from qgis.PyQt.QtGui import (
    QFont,
    QFontMetrics,
    QIcon,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPalette,
    QResizeEvent,
)
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QAction,
    QApplication,
    QHeaderView,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableWidget,
    QTableWidgetItem,
)

from ...bridge.messages import tr
from .builders import tooltip
from .pasting import as_tab_separated

_NAMES = 0  #: The first column.
#: Qt lays text out in fractions of a pixel, and reports its width in whole ones.
_ROUNDING_PX = 1


class FiguresTable(QTableWidget):
    """A read-only table that is as tall as its rows, up to `most_rows`.

    Names wrap, so the height depends on the width. The layout asks `heightForWidth`; a resize
    never asks for another size. Row heights follow from the table's outer width, which its
    scroll bars do not change: otherwise a scroll bar could come and go without end.
    """

    def __init__(self, headers: Sequence[tuple[str, str]], *, most_rows: int = 16) -> None:
        super().__init__(0, len(headers))
        self._most_rows = most_rows
        self._headers = [title for title, _ in headers]
        self._rows: Sequence[Sequence[str]] = []
        self._figures_width = 0  #: Of everything but the column of names.
        self._name_margin = 0  #: The part of that column that is not text.
        self._least_name_width = 0  #: With room for the longest word.
        for column, (title, tip) in enumerate(headers):
            self.setHorizontalHeaderItem(column, QTableWidgetItem(title))
            self.horizontalHeaderItem(column).setToolTip(tip)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self._ranges = _RangeDelegate(self)
        self.setAlternatingRowColors(True)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(0)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setMinimumSectionSize(0)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.addAction(QAction(tr("Copy the table"), self, triggered=self.copy))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.hide()

    def fill(self, rows: Sequence[Sequence[str]], icons: Sequence[QIcon] = ()) -> None:
        """The second line of a figure is its range. With no rows, the table is hidden."""
        if not rows and not self._rows:
            return
        self._rows = rows
        self.setRowCount(len(rows))
        for row, cells in enumerate(rows):
            for column, text in enumerate(cells):
                item = QTableWidgetItem(text)
                item.setToolTip(tooltip(text))
                if column != _NAMES:
                    item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                elif icons:
                    item.setIcon(icons[row])
                self.setItem(row, column, item)
        for column in range(1, self.columnCount()):
            has_ranges = any("\n" in cells[column] for cells in rows)
            self.setItemDelegateForColumn(column, self._ranges if has_ranges else None)
        self._measure()
        self.setVisible(bool(rows))

    def copy(self) -> None:
        QApplication.clipboard().setText(as_tab_separated(self._headers, self._rows))

    def event(self, event: QEvent) -> bool:
        """Keep Ctrl+C from QGIS's own shortcut, which copies the selected features."""
        if event.type() == QEvent.Type.ShortcutOverride and _is_copy(event):
            event.accept()
            return True
        return bool(super().event(event))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if _is_copy(event):
            self.copy()
        else:
            super().keyPressEvent(event)

    def heightForWidth(self, width: int) -> int:
        height = self.horizontalHeader().sizeHint().height() + 2 * self.frameWidth()
        height += sum(self._row_height(cells, width) for cells in self._rows[: self._most_rows])
        if width < self._figures_width + self._least_name_width:
            height += self.horizontalScrollBar().sizeHint().height()
        return height

    def sizeHint(self) -> QSize:
        """Layouts go by `heightForWidth` instead."""
        return QSize(1, 1)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_cells()
        super().resizeEvent(event)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() in (QEvent.Type.StyleChange, QEvent.Type.FontChange) and self.rowCount():
            self._measure()

    def _measure(self) -> None:
        """Work out the widths that depend on the text and the theme, but not on the size."""
        if not self._rows:
            return
        self._figures_width = 2 * self.frameWidth()
        for column in range(1, self.columnCount()):
            self.resizeColumnToContents(column)
            self._figures_width += self.columnWidth(column)
        if len(self._rows) > self._most_rows:
            self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
            self._figures_width += self.verticalScrollBar().sizeHint().width()
        else:
            self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        text_width = self.fontMetrics().horizontalAdvance
        unwrapped = self.sizeHintForIndex(self.model().index(0, _NAMES)).width()
        self._name_margin = unwrapped - text_width(self._rows[0][_NAMES]) + _ROUNDING_PX
        words = {word for cells in self._rows for word in cells[_NAMES].split()}
        self._least_name_width = self._name_margin + max(map(text_width, words), default=0)
        self._fit_cells()
        self.updateGeometry()

    def _fit_cells(self) -> None:
        self.setColumnWidth(_NAMES, self._name_width(self.width()))
        for row, cells in enumerate(self._rows):
            self.setRowHeight(row, self._row_height(cells, self.width()))

    def _name_width(self, table_width: int) -> int:
        return max(table_width - self._figures_width, self._least_name_width)

    def _row_height(self, cells: Sequence[str], table_width: int) -> int:
        name, *figures = cells
        font = self.fontMetrics()
        room = QRect(0, 0, self._name_width(table_width) - self._name_margin, 0)
        name_height = font.boundingRect(room, Qt.TextFlag.TextWordWrap, name).height()
        figure_lines = 2 if any("\n" in each for each in figures) else 1
        return max(name_height, figure_lines * font.height()) + font.height() // 3


class _RangeDelegate(QStyledItemDelegate):
    """Paints a figure's second line smaller and fainter than the figure."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        figure, range_ = _figure_and_range(index)
        if not range_:
            super().paint(painter, option, index)
            return
        style = option.widget.style()
        style.drawControl(QStyle.ControlElement.CE_ItemViewItem, option, painter, option.widget)
        is_selected = option.state & QStyle.StateFlag.State_Selected
        role = QPalette.ColorRole.HighlightedText if is_selected else QPalette.ColorRole.Text
        margin = (option.rect.height() - _cell_size(option.font, figure, range_).height()) // 2
        box = option.rect.adjusted(0, margin, 0, -margin)
        painter.save()
        painter.setPen(option.palette.color(role))
        painter.drawText(box, Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop, figure)
        painter.setFont(_smaller(option.font))
        painter.setOpacity(0.75)
        painter.drawText(box, Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom, range_)
        painter.restore()

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        figure, range_ = _figure_and_range(index)
        return (
            _cell_size(option.font, figure, range_) if range_ else super().sizeHint(option, index)
        )


def _is_copy(event: QKeyEvent) -> bool:
    return bool(event.matches(QKeySequence.StandardKey.Copy))


def _figure_and_range(index: QModelIndex) -> tuple[str, str]:
    figure, _, range_ = (index.data() or "").partition("\n")
    return figure, range_


def _smaller(font: QFont) -> QFont:
    smaller = QFont(font)
    smaller.setPointSizeF(0.85 * font.pointSizeF())
    return smaller


def _cell_size(font: QFont, figure: str, range_: str) -> QSize:
    large, small = QFontMetrics(font), QFontMetrics(_smaller(font))
    width = max(large.horizontalAdvance(figure), small.horizontalAdvance(range_))
    return QSize(width + large.height() // 2, large.height() + small.height())
