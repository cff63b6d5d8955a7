from qgis.core import Qgis
from qgis.PyQt.QtWidgets import QTextBrowser

from route_predictor_plugin.gui.widgets.builders import message_item


def test_a_long_message_shows_whole_and_stays_text(qtbot):
    sentence = "The layer '<b>mine</b>' " + "has a long story, and " * 10 + "a remedy."
    item = message_item(sentence, Qgis.MessageLevel.Warning, 0, 700)
    qtbot.addWidget(item)
    item.resize(600, 10)
    item.show()
    text = item.findChild(QTextBrowser)
    assert sentence in text.toPlainText()
    assert text.verticalScrollBar().maximum() == 0
