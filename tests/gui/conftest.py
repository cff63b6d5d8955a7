import shutil

import pytest
from qgis.core import QgsProject
from qgis.PyQt.QtXml import QDomDocument

from route_predictor_plugin.gui.map import project_layers
from route_predictor_plugin.gui.widgets import dialogs
from tests.gui.analyst import Analyst


@pytest.fixture
def analyst(qgis_iface, qtbot):
    """At a new dock, with no study."""
    made = Analyst(qgis_iface)
    made.qtbot = qtbot
    made.wait()
    yield made
    made.leave()


@pytest.fixture(scope="module")
def _planner(qgis_iface, trained_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("planner") / "étude du trafic"
    shutil.copytree(trained_study.folder, folder)
    made = Analyst(qgis_iface)
    yield made, folder
    made.leave()


@pytest.fixture
def planner(_planner, qtbot):
    """At the Predict page of a trained study. A module shares the engine, which is slow to warm."""
    made, folder = _planner
    made.qtbot = qtbot
    QgsProject.instance().clear()
    made.open(folder)
    made.messages.clear()
    yield made
    for layer in QgsProject.instance().mapLayers().values():
        if not project_layers.is_changed(layer):
            reread_style(layer)
            assert not project_layers.is_changed(layer), "Once reopened, it would count as hers."


def reread_style(layer):
    document = QDomDocument()
    layer.exportNamedStyle(document)
    layer.importNamedStyle(document)


@pytest.fixture
def ends(planner):
    """An origin and a destination, across the town."""
    return planner.place(0.3, 0.35), planner.place(0.7, 0.65)


@pytest.fixture
def answer(monkeypatch):
    """Sets what a dialog answers, and returns the list of the times that it was shown."""

    def give(dialog, value):
        shown = []
        monkeypatch.setattr(dialogs, dialog, lambda *asked: shown.append(asked) or value)
        return shown

    return give
