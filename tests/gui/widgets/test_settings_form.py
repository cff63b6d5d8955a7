from qgis.PyQt.QtCore import QObject, Qt

from route_predictor_plugin.gui.widgets.settings_form import SettingsForm
from route_predictor_plugin.settings import TrainSettings


def test_return_adds_no_item_to_a_tick_list(qgis_app, qtbot):
    owner = QObject()
    models = SettingsForm([TrainSettings], owner).widget("models")
    qtbot.addWidget(models)
    before = models.count()
    qtbot.keyClick(models, Qt.Key.Key_Return)
    assert models.count() == before
