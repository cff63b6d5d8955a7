"""Bar and line charts, painted in the theme's colours: a stock QGIS has no chart library."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from qgis.PyQt.QtCore import QLineF, QPointF, QRect, QRectF, QSize, Qt
from qgis.PyQt.QtGui import (
    QColor,
    QFont,
    QFontMetrics,
    QPainter,
    QPalette,
    QPen,
    QPolygonF,
    QTextOption,
)
from qgis.PyQt.QtWidgets import QSizePolicy, QWidget

from .builders import tooltip
from .formats import significant

#: Up to this many labels are all shown, and their values fit a tooltip.
_FEW_LABELS = 8
_PLOT_LINES = 8.5  #: The height of the plot, in lines of text.
_WRAPPED = Qt.TextFlag.TextWordWrap


@dataclass(frozen=True)
class Series:
    title: str
    colour: str
    values: Sequence[float | None]
    is_line: bool = False
    is_faint: Sequence[bool] = ()  #: For each bar, whether it has too little data behind it.


class Chart(QWidget):
    """One value of each series for each label. The axis of bars starts at zero."""

    def __init__(self, title: str, plot_lines: float = _PLOT_LINES) -> None:
        super().__init__()
        self._plot_lines = plot_lines
        self.title = title
        self.labels: Sequence[str] = []
        self.series: Sequence[Series] = []
        self.setAccessibleName(title)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.hide()

    def plot(self, labels: Sequence[str], series: Sequence[Series]) -> None:
        self.labels, self.series = labels, series
        self.setAccessibleDescription(self._as_text())
        if len(labels) <= _FEW_LABELS:
            self.setToolTip(tooltip(self._as_text()).replace("\n", "<br>"))
        self.setVisible(bool(self._values))
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(300, self.heightForWidth(300))

    def heightForWidth(self, width: int) -> int:
        return round(
            self._heading_height(width) + self._line_height * (self._plot_lines + self._label_lines)
        )

    def paintEvent(self, event: object) -> None:
        if not self._values:
            return
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._paint_heading(painter)
        top = self._heading_height(self.width()) + self._line_height
        steps = 5 if self._plot_lines >= _PLOT_LINES else 2.5
        ticks = _ticks(self._values, steps, from_zero=not all(x.is_line for x in self.series))
        left = max(self.fontMetrics().horizontalAdvance(significant(tick)) for tick in ticks) + 6
        area = QRectF(
            left,
            top,
            self.width() - left - 4,
            self.height() - top - self._label_lines * self._line_height,
        )
        self._paint_axes(painter, area, ticks)
        self._paint_labels(painter, area)
        for series in self.series:
            self._paint_series(painter, area, ticks, series)
        painter.end()

    @property
    def _line_height(self) -> int:
        return self.fontMetrics().height()

    @property
    def _label_lines(self) -> float:
        """The height of the labels below the axis: a line for each word, up to four."""
        return min(max((len(label.split()) for label in self.labels), default=1), 4) + 0.2

    @property
    def _titled(self) -> list[Series]:
        """The series that the legend lists."""
        return [each for each in self.series if each.title]

    @property
    def _values(self) -> list[float]:
        return [value for each in self.series for value in each.values if value is not None]

    def _as_text(self) -> str:
        return "\n".join(
            f"{each.title}: {', '.join(map(significant, each.values))}" for each in self.series
        )

    @property
    def _title_font(self) -> QFont:
        font = self.font()
        font.setBold(True)
        return font

    def _title_box(self, width: int) -> QRect:
        needed = QFontMetrics(self._title_font).boundingRect(
            QRect(0, 0, width, 0), _WRAPPED, self.title
        )
        return QRect(0, 0, width, needed.height())

    def _legend_boxes(self, width: int) -> list[QRect]:
        """Where each series' title goes, with room on its left for its colour. Titles flow like
        words, and one that is wider than the chart wraps."""
        line = self._line_height
        boxes: list[QRect] = []
        x, y = 0, self._title_box(width).height() + line // 5
        for series in self._titled:
            room = QRect(0, 0, width - line, 0)
            size = self.fontMetrics().boundingRect(room, _WRAPPED, series.title).size()
            if x and x + line + size.width() > width:
                x, y = 0, max(box.bottom() for box in boxes) + 1
            boxes.append(QRect(x + line, y, width - x - line, size.height()))
            x += size.width() + 3 * line // 2
        return boxes

    def _heading_height(self, width: int) -> int:
        return max(box.bottom() for box in (self._title_box(width), *self._legend_boxes(width)))

    def _paint_heading(self, painter: QPainter) -> None:
        line = self._line_height
        painter.setFont(self._title_font)
        painter.drawText(self._title_box(self.width()), _WRAPPED, self.title)
        painter.setFont(self.font())
        for series, box in zip(self._titled, self._legend_boxes(self.width()), strict=True):
            square = QRectF(box.x() - 0.8 * line, box.y() + 0.2 * line, 0.6 * line, 0.6 * line)
            painter.fillRect(square, QColor(series.colour))
            painter.drawText(box, _WRAPPED, series.title)

    def _paint_axes(self, painter: QPainter, area: QRectF, ticks: list[float]) -> None:
        ink = self.palette().color(QPalette.ColorRole.WindowText)
        faint = QColor(ink.red(), ink.green(), ink.blue(), 45)
        for tick in ticks:
            y = _pixel_y(tick, area, ticks)
            painter.setPen(faint)
            painter.drawLine(QLineF(area.left(), y, area.right(), y))
            painter.setPen(ink)
            box = QRectF(0, y - self._line_height / 2, area.left() - 4, self._line_height)
            painter.drawText(box, Qt.AlignmentFlag.AlignRight, significant(tick))

    def _paint_labels(self, painter: QPainter, area: QRectF) -> None:
        """Where the labels do not fit, skip some of many, or shrink the font of a few."""
        slot = area.width() / len(self.labels)
        words = (word for label in self.labels for word in label.split())
        needed = max(map(self.fontMetrics().horizontalAdvance, words)) + 6
        stride = math.ceil(needed / slot) if len(self.labels) > _FEW_LABELS else 1
        font = self.font()
        font.setPixelSize(int(self.fontInfo().pixelSize() * min(0.92, slot * stride / needed)))
        painter.setFont(font)
        for index in range(0, len(self.labels), stride):
            left = area.left() + (index + 0.5 - stride / 2) * slot
            box = QRectF(left, area.bottom() + 2, slot * stride, self.height() - area.bottom())
            painter.drawText(box, self.labels[index], QTextOption(Qt.AlignmentFlag.AlignHCenter))

    def _paint_series(
        self, painter: QPainter, area: QRectF, ticks: list[float], series: Series
    ) -> None:
        slot = area.width() / len(self.labels)
        tops = {
            index: QPointF(area.left() + (index + 0.5) * slot, _pixel_y(value, area, ticks))
            for index, value in enumerate(series.values)
            if value is not None
        }
        if series.is_line:
            painter.setPen(QPen(QColor(series.colour), 2 if len(tops) > 1 else 6))
            painter.drawPolyline(QPolygonF(list(tops.values())))
            painter.drawPoints(QPolygonF(list(tops.values())))
            return
        bars = [each for each in self.series if not each.is_line]
        width = 0.8 * slot / len(bars)
        for index, top in tops.items():
            left = top.x() - 0.4 * slot + bars.index(series) * width
            bar = QRectF(left, top.y(), 0.9 * width, area.bottom() - top.y())
            colour = QColor(series.colour)
            if series.is_faint and series.is_faint[index]:
                colour.setAlphaF(0.3)
            painter.fillRect(bar, colour)


def _ticks(values: Sequence[float], steps: float, *, from_zero: bool) -> list[float]:
    """Round numbers that span the values in about `steps` steps of 1, 2 or 5 times 10ⁿ."""
    low = 0.0 if from_zero else min(values)
    high = max(values)
    rough = (high - low or 1.0) / steps
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    return [step * each for each in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _pixel_y(value: float, area: QRectF, ticks: list[float]) -> float:
    return area.bottom() - area.height() * (value - ticks[0]) / (ticks[-1] - ticks[0])
