"""Run by a stock QGIS as it starts: a new user goes from the zip to predicted routes."""

import importlib.util
import json
import os
import time
import traceback
from pathlib import Path

import pyplugin_installer
from qgis import utils
from qgis.core import Qgis, QgsApplication, QgsProject
from qgis.PyQt.QtCore import QEventLoop, QTimer

PLUGIN = "route_predictor_plugin"


def wait_for(condition, limit_s):
    end_s = time.monotonic() + limit_s
    while not condition():
        if time.monotonic() > end_s:
            raise TimeoutError
        loop = QEventLoop()
        QTimer.singleShot(100, loop.quit)
        loop.exec()


def kernels():
    return {file.name for file in Path(os.environ["ROUTE_PREDICTOR_CACHE"]).rglob("*.nbc")}


def routes():
    layers = QgsProject.instance().mapLayers().values()
    roles = {layer.customProperty("route_predictor/role", ""): layer for layer in layers}
    return {
        feature["model"]: feature["length_m"]
        for role, layer in roles.items()
        if role.startswith("route/")
        for feature in layer.getFeatures()
    }


def use(seen):
    seen["version"] = Qgis.version()
    pyplugin_installer.instance().installFromZipFile(os.environ["ZIP"])
    plugin = utils.plugins[PLUGIN]
    dock = plugin.open_dock()
    wait_for(dock.setup.status.text, 10)
    seen["was_offered"] = dock.setup.install_button.isVisible() and not dock.setup.is_ready
    dock.setup.install_button.click()
    wait_for(lambda: dock.setup.is_ready or dock.setup.install_button.isVisible(), 1500)
    wait_for(lambda: "Looking for" not in dock.setup.status.text(), 120)
    seen["status"], compiled = dock.setup.status.text(), kernels()
    assert dock.setup.is_ready
    plugin.open_sample()
    wait_for(lambda: "neuromlr" in (dock.workspace.summary or {"models": []})["models"], 600)
    west, south, east, north = dock.workspace.summary["extent"]
    for share in (0.35, 0.65):
        dock.predict_page.query.click(
            (west + share * (east - west), south + share * (north - south))
        )
    wait_for(lambda: "neuromlr" in routes(), 120)
    seen["routes"], seen["compiled_late"] = routes(), sorted(kernels() - compiled)
    seen["qgis_has_torch"] = importlib.util.find_spec("torch") is not None


def main():
    seen = {"log": []}
    QgsApplication.messageLog().messageReceived.connect(lambda text, *_: seen["log"].append(text))
    try:
        use(seen)
    except Exception:
        seen["fault"] = traceback.format_exc()
    Path(os.environ["SEEN"]).write_text(json.dumps(seen), encoding="utf-8")
    os._exit(0)


QTimer.singleShot(0, main)
