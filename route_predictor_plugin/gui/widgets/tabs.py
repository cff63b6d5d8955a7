"""Tabs that suit a narrow dock."""

from qgis.gui import QgsScrollArea
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QFrame, QTabWidget, QWidget


class Tabs(QTabWidget):
    def __init__(self) -> None:
        super().__init__()
        # Narrower than Qt's own, so that five fit side by side.
        self.tabBar().setStyleSheet("QTabBar::tab { min-width: 0; padding: 0.25em 0.35em }")
        self.setElideMode(Qt.TextElideMode.ElideRight)

    def add_scrolling(self, page: QWidget, title: str) -> None:
        area = QgsScrollArea()
        area.setWidgetResizable(True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        self.addTab(area, title)
        area.setWidget(page)
