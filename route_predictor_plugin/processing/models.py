"""The algorithms that train and score a study's models, and export its layers."""

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingOutputFolder,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterFileDestination,
)

from ..bridge.messages import tr
from ..settings import LAYERS, TrainSettings
from .algorithm import Algorithm, Run
from .outputs import Output, add_layer, refuse_to_replace
from .parameters import add, add_overwrite, add_settings, add_study, choice, read_settings


class Train(Algorithm):
    key = "train"

    def displayName(self) -> str:
        return tr("Train route models")

    def shortHelpString(self) -> str:
        return tr(
            "Trains models on a study's training trips, and saves them in the study. Route choice"
            " (choice) and BR² (br2) are quick; NeuroMLR takes longer, and uses a GPU if there is"
            " one. The other models are variants and baselines. Cancelling keeps the models that"
            " are done."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        add_study(self)
        add_settings(self, TrainSettings)
        self.addOutput(QgsProcessingOutputFolder("STUDY", tr("Trained study")))

    def work(self, run: Run) -> dict[str, Any]:
        summary = run.call("train", study=run.study, **read_settings(run, TrainSettings))
        return {"STUDY": summary["folder"]}


class Score(Algorithm):
    key = "score"

    def displayName(self) -> str:
        return tr("Score route models")

    def shortHelpString(self) -> str:
        return tr(
            "Compares each trained model, and the shortest path, with the test trips: precision,"
            " recall and F1 by length, with 95% intervals. The report holds no single trip or"
            " driver, so it can be shared."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        add_study(self)
        add_overwrite(self)
        file = partial(QgsProcessingParameterFileDestination, optional=True)
        report = file("HTML", tr("Report"), tr("HTML files (*.html)"))
        add(self, report, tr("One page with the table and the charts."))
        table = file("CSV", tr("Table of scores"), tr("CSV files (*.csv)"), createByDefault=False)
        add(self, table, tr("One row for each model."))
        self.addOutput(QgsProcessingOutputString("BEST", tr("Best model on validation")))
        self.addOutput(QgsProcessingOutputNumber("F1", tr("Its F1 on the test trips")))

    def work(self, run: Run) -> dict[str, Any]:
        files = {name: path for name in ("HTML", "CSV") if (path := run.value("FileOutput", name))}
        for path in files.values():
            refuse_to_replace(run, Path(path).exists(), path)
        card = run.call("evaluate", study=run.study)
        line = tr("{title}: precision {precision:.1%}, recall {recall:.1%}, F1 {f1:.1%}")
        for scores in card["models"].values():
            run.feedback.pushInfo(line.format_map(scores))
        run.feedback.pushInfo(card["verdict"])
        for path in files.values():
            run.call("report", study=run.study, output=path, overwrite=True)
        return files | {"BEST": card["best"], "F1": card["models"][card["best"]]["f1"]}


class Export(Algorithm):
    key = "export"

    def displayName(self) -> str:
        return tr("Export a study's layer")

    def shortHelpString(self) -> str:
        layers = "\n".join(f"{name}: {tr(title)}" for name, title in LAYERS.items())
        return tr("Makes one of these layers from a study.") + "\n" + layers

    def initAlgorithm(self, config: Any = None) -> None:
        add_study(self)
        help = tr("scores, unusual and costs need a trained study.")
        add(self, choice("LAYER", tr("Layer"), LAYERS, "matched"), help)
        add_overwrite(self)
        kind = Qgis.ProcessingSourceType.VectorAnyGeometry
        add_layer(self, "OUTPUT", tr("Study layer"), tr("The layer that was chosen."), kind)

    def work(self, run: Run) -> dict[str, Any]:
        name = run.value("EnumString", "LAYER")
        output = Output(run, "OUTPUT", name)
        return output.from_engine(partial(run.call, "export", study=run.study, name=name))[0]
