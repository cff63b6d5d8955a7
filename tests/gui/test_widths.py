"""Every page at every width, in a light theme and a dark one."""

import pytest
from qgis.core import QgsApplication
from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtCore import QEvent, QObject
from qgis.PyQt.QtWidgets import QApplication, QWidget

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


def test_each_page_settles_and_stays_readable_at_every_width(planner, theme):
    dock = planner.dock
    planner.predict.road_use.switch.setChecked(True)
    planner.press(planner.predict.reference.next)
    for group in dock.findChildren(QgsCollapsibleGroupBoxBasic):
        group.setCollapsed(False)
    planner.scenarios_page.flows.notes_box.unrouted.fill(
        [["No way leads to the destination", "12,345", "1,250"]]
    )
    dock.resize(WIDTHS[0], 640)
    tables_seen = set()
    for page in range(dock.pages.count()):
        dock.pages.setCurrentIndex(page)
        planner.wait()
        counter = ResizeCounter(dock)
        tables = [each for each in dock.findChildren(FiguresTable) if each.isVisible()]
        tables_seen.update(tables)
        for width in WIDTHS:
            counter.counts.clear()
            dock.resize(width, 640)
            settle(counter)
            assert dock.width() == width
            assert max(counter.counts.values(), default=0) <= MOST_RESIZES, (page, width)
            for table in tables:
                check_readable(table)
    assert tables_seen == set(dock.findChildren(FiguresTable))
    assert len(tables_seen) == 9
