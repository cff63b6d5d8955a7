"""Run by QGIS as it starts: opens each algorithm's dialog, and runs two as they are filled in."""

import json
import os
import traceback
from pathlib import Path

import processing
from qgis.core import QgsApplication, QgsProcessingOutputLayerDefinition, QgsProject
from qgis.PyQt.QtCore import QEventLoop, QTimer


def run(key, parameters):
    dialog = processing.createAlgorithmDialog(f"routepredictor:{key}", parameters)
    dialog.show()
    loop = QEventLoop()
    dialog.algorithmFinished.connect(loop.quit)
    QTimer.singleShot(0, dialog.runButton().click)
    loop.exec()
    return dialog.results()


def use():
    for algorithm in (
        QgsApplication.processingRegistry().providerById("routepredictor").algorithms()
    ):
        processing.createAlgorithmDialog(algorithm.id()).close()
    project = QgsProject.instance()
    run("sample", {"SCALE": 0.1})
    [roads], [gps] = map(project.mapLayersByName, ("Sample roads", "Sample GPS"))
    results = run("match", {"ROADS": roads, "GPS": gps, "OUTPUT": saved_as("matched.gpkg")})
    return {
        "routes": results["ROUTE_COUNT"],
        "features": {each.name(): each.featureCount() for each in project.mapLayers().values()},
    }


def saved_as(name):
    return QgsProcessingOutputLayerDefinition(str(Path(name).absolute()), QgsProject.instance())


def main():
    try:
        seen = use()
    except Exception:
        seen = {"fault": traceback.format_exc()}
    Path("seen.json").write_text(json.dumps(seen), encoding="utf-8")
    os._exit(0)


QTimer.singleShot(0, main)
