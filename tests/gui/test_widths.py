"""Every page at every width, in a light theme and a dark one."""

import pytest
from qgis.core import QgsApplication
from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtCore import QEvent, QObject
from qgis.PyQt.QtWidgets import QApplication, QStackedWidget, QWidget

from route_predictor_plugin.gui.widgets.table import FiguresTable

WIDTHS = range(440, 239, -1)
#: Each resize of the dock takes a few rounds of layout. A loop takes any number.
MOST_RESIZES = 12


class ResizeCounter(QObject):
    """Swallows the resizes of a widget that has had too many, so that a loop cannot crash."""

    def __init__(self, root):
        super().__init__()
        self.counts = {}
        for widget in root.findChildren(QWidget):
            widget.installEventFilter(self)

    def eventFilter(self, widget, event):
        if event.type() != QEvent.Type.Resize:
            return False
        self.counts[widget] = self.counts.get(widget, 0) + 1
        return self.counts[widget] > MOST_RESIZES


@pytest.fixture(params=["default", "Night Mapping"])
def theme(request):
    QgsApplication.setUITheme(request.param)
    assert bool(QApplication.instance().styleSheet()) == (request.param != "default")
    yield
    QgsApplication.setUITheme("default")


def settle(counter):
    """Lay out until nothing moves, or something has moved too often."""
    before = None
    while counter.counts != before and max(counter.counts.values(), default=0) <= MOST_RESIZES:
        before = dict(counter.counts)
        for _ in range(3):
            QApplication.sendPostedEvents()


def check_readable(table):
    """No row is hidden below the table's edge, and no name is cut short."""
    assert table.verticalScrollBar().maximum() == 0
    for row in range(table.rowCount()):
        assert table.rowHeight(row) >= table.sizeHintForRow(row)
        longest_word = max(
            map(table.fontMetrics().horizontalAdvance, table.item(row, 0).text().split())
        )
        assert table.columnWidth(0) > longest_word


def bring_forward(table):
    """Turn to its page and tab, and give it a row if it has none."""
    if not table.rowCount():
        table.fill([["No way leads to the destination", *["12,345"] * (table.columnCount() - 1)]])
    part = table
    while (parent := part.parentWidget()) is not None and not part.isWindow():
        if isinstance(parent, QStackedWidget):
            parent.parentWidget().setCurrentWidget(part)
        part.show()
        part = parent


def test_each_page_settles_and_stays_readable_at_every_width(planner, theme):
    dock = planner.dock
    planner.predict.road_use.switch.setChecked(True)
    planner.press(planner.predict.reference.next)
    dock.turn_to(dock.scores_page)
    planner.wait()
    for group in dock.findChildren(QgsCollapsibleGroupBoxBasic):
        group.setCollapsed(False)
    dock.resize(WIDTHS[0], 640)
    all_tables = dock.findChildren(FiguresTable)
    for table in all_tables:
        bring_forward(table)
    dock.turn_to(dock.data_page)
    unseen = set(all_tables)
    while True:
        planner.wait()
        tables = [each for each in all_tables if each.isVisible()]
        check_every_width(dock, tables)
        unseen -= set(tables)
        if not unseen:
            break
        table = min(unseen, key=all_tables.index)
        bring_forward(table)
        assert table.isVisible()


def check_every_width(dock, tables):
    counter = ResizeCounter(dock)
    for width in WIDTHS:
        counter.counts.clear()
        dock.resize(width, 640)
        settle(counter)
        assert dock.width() == width
        most_resizes = max(counter.counts.values(), default=0)
        assert most_resizes <= MOST_RESIZES, (dock.pages.currentIndex(), width)
        for table in tables:
            check_readable(table)
