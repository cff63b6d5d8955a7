"""The table of the pages: a name in each row, then figures, each perhaps over its range."""

from collections.abc import Sequence

from qgis.PyQt.QtCore import QModelIndex, QSize, Qt
from qgis.PyQt.QtGui import QFont, QFontMetrics, QIcon, QPainter, QPalette
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableWidget,
    QTableWidgetItem,
)

from .builders import tooltip


class FiguresTable(QTableWidget):
    """A read-only table that is as tall as its rows, up to `most_rows`."""

    def __init__(self, headers: Sequence[tuple[str, str]], *, most_rows: int = 16) -> None:
        super().__init__(0, len(headers))
        self._most_rows = most_rows
        self._is_filling = False
        for column, (title, tip) in enumerate(headers):
            self.setHorizontalHeaderItem(column, QTableWidgetItem(title))
            self.horizontalHeaderItem(column).setToolTip(tip)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self._ranges = _RangeDelegate(self)
        self.setAlternatingRowColors(True)
        self.verticalHeader().hide()
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setMinimumSectionSize(0)
        # Sized in `fill`: Qt would measure the whole table again after each cell.
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().sectionResized.connect(self._fit_names)
        self.hide()

    def fill(self, rows: Sequence[Sequence[str]], icons: Sequence[QIcon] = ()) -> None:
        if not rows and not self.rowCount():
            return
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
        self._is_filling = True
        for column in range(1, self.columnCount()):
            has_ranges = any("\n" in cells[column] for cells in rows)
            self.setItemDelegateForColumn(column, self._ranges if has_ranges else None)
            self.resizeColumnToContents(column)
        self.setVisible(bool(rows))
        self._is_filling = False
        self._fit_rows()

    def sizeHintForRow(self, row: int) -> int:
        return super().sizeHintForRow(row) + self.fontMetrics().height() // 3

    def sizeHint(self) -> QSize:
        rows = range(min(self.rowCount(), self._most_rows))
        height = self.horizontalHeader().sizeHint().height() + sum(map(self.rowHeight, rows))
        return QSize(super().sizeHint().width(), height + 2 * self.frameWidth())

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def _fit_names(self, column: int) -> None:
        if column == 0 and not self._is_filling:  # Only names wrap.
            self._fit_rows()

    def _fit_rows(self) -> None:
        self.resizeRowsToContents()
        self.updateGeometry()


class _RangeDelegate(QStyledItemDelegate):
    """Paints a figure's second line smaller and fainter, so that the figures lead."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        figure, range_ = _lines(index)
        if not range_:
            super().paint(painter, option, index)
            return
        style = option.widget.style()
        style.drawControl(QStyle.ControlElement.CE_ItemViewItem, option, painter, option.widget)
        is_selected = option.state & QStyle.StateFlag.State_Selected
        role = QPalette.ColorRole.HighlightedText if is_selected else QPalette.ColorRole.Text
        margin = (option.rect.height() - _size(option.font, figure, range_).height()) // 2
        box = option.rect.adjusted(0, margin, 0, -margin)
        painter.save()
        painter.setPen(option.palette.color(role))
        painter.drawText(box, Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop, figure)
        painter.setFont(_smaller(option.font))
        painter.setOpacity(0.75)
        painter.drawText(box, Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom, range_)
        painter.restore()

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        figure, range_ = _lines(index)
        return _size(option.font, figure, range_) if range_ else super().sizeHint(option, index)


def _lines(index: QModelIndex) -> tuple[str, str]:
    figure, _, range_ = (index.data() or "").partition("\n")
    return figure, range_


def _smaller(font: QFont) -> QFont:
    smaller = QFont(font)
    smaller.setPointSizeF(0.85 * font.pointSizeF())
    return smaller


def _size(font: QFont, figure: str, range_: str) -> QSize:
    large, small = QFontMetrics(font), QFontMetrics(_smaller(font))
    width = max(large.horizontalAdvance(figure), small.horizontalAdvance(range_))
    return QSize(width + large.height() // 2, large.height() + small.height())
