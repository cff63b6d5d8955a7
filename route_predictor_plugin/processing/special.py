"""The algorithms whose outputs are not only layers: a study, a report, or the sample's files."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from qgis.core import (
    QgsProcessingOutputFolder,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
)

from ..bridge.messages import tr
from ..layers import MATCHED
from ..paths import full_path
from ..verbs import IMPORT_ROADS
from .algorithm import Algorithm
from .outputs import Destination, add_layer, refuse_to_replace
from .parameters import add, add_overwrite
from .run import Run

#: Above this the sample's GPS is Parquet, which not every QGIS can read.
_LARGEST_SAMPLE = 10


class Sample(Algorithm):
    def add_outputs(self) -> None:
        self.parameterDefinition("SCALE").setMaximum(_LARGEST_SAMPLE)
        add_overwrite(self)
        add_layer(self, "ROADS", tr("Sample roads"), tr("The simulated streets."), "LineString")
        add_layer(self, "GPS", tr("Sample GPS"), tr("The simulated fixes."), "Point")

    def work(self, run: Run) -> dict[str, Any]:
        roads, gps = Destination(run, "ROADS", "roads"), Destination(run, "GPS", "gps")
        files = run.call("sample", folder=run.engine.scratch / "sample", **self.arguments(run))
        return roads.from_file(files["roads"]) | gps.from_file(files["gps"])


class Train(Algorithm):
    def add_outputs(self) -> None:
        # In a model, a step that takes this output waits for the training.
        self.addOutput(QgsProcessingOutputFolder("STUDY", tr("Trained study")))

    def work(self, run: Run) -> dict[str, Any]:
        summary = run.call("train", **self.arguments(run))
        for note in summary["training_notes"]:
            run.feedback.pushInfo(note)
        for sentence in summary["skipped"]:
            run.feedback.pushWarning(sentence)
        return {"STUDY": summary["folder"]}


class AddGps(Algorithm):
    def add_outputs(self) -> None:
        self.addOutput(QgsProcessingOutputFolder("STUDY", tr("Study")))
        self.addOutput(QgsProcessingOutputNumber("ROUTE_COUNT", tr("Usable routes")))

    def work(self, run: Run) -> dict[str, Any]:
        return _reported(run, run.call("add", **self.arguments(run)))


class MakeStudy(Algorithm):
    def add_outputs(self) -> None:
        add_overwrite(self)
        folder = QgsProcessingParameterFolderDestination("STUDY", tr("Study"))
        add(self, folder, tr("A new or empty folder. A temporary one goes when QGIS closes."))
        title, help = tr(MATCHED.title), tr("One line for each route.")
        if self.verb is not IMPORT_ROADS:
            add_layer(self, "OUTPUT", title, help, MATCHED.geometry, optional=True)
        self.addOutput(QgsProcessingOutputNumber("ROUTE_COUNT", tr("Usable routes")))

    def work(self, run: Run) -> dict[str, Any]:
        arguments = self.arguments(run)
        folder = full_path(run.value("FileOutput", "STUDY"))
        if any(folder.glob("[!.]*")):
            refuse_to_replace(run, tr("A study or other file in {}").format(folder))
        matched = Destination(run, "OUTPUT", MATCHED.name)
        summary = run.call(self.verb.name, folder=folder, overwrite=run.overwrite, **arguments)
        results = _reported(run, summary)
        if matched.is_wanted:
            export = partial(run.call, "export", study=folder, name=MATCHED.name)
            results |= matched.from_engine(export)[0]
        return results


class Score(Algorithm):
    def add_outputs(self) -> None:
        add_overwrite(self)
        file = partial(QgsProcessingParameterFileDestination, optional=True)
        report = file("HTML", tr("Report"), tr("HTML files (*.html)"))
        add(self, report, tr("One page with the table and the charts."))
        table = file("CSV", tr("Table of scores"), tr("CSV files (*.csv)"), createByDefault=False)
        add(self, table, tr("One row for each model."))
        self.addOutput(QgsProcessingOutputString("BEST", tr("Best model on validation")))
        self.addOutput(QgsProcessingOutputNumber("F1_FROM_PLACES", tr("Its F1 from two places")))
        self.addOutput(QgsProcessingOutputNumber("F1", tr("Its F1 from two roads")))

    def work(self, run: Run) -> dict[str, Any]:
        files = {name: path for name in ("HTML", "CSV") if (path := run.value("FileOutput", name))}
        for path in files.values():
            if full_path(path).exists():
                refuse_to_replace(run, path)
        card = run.call("evaluate", study=run.study)
        line = tr(
            "{title}, from two places: precision {precision:.1%}, recall {recall:.1%}, F1 {f1:.1%}."
            " From two roads: F1 {from_roads:.1%}."
        )
        for scores in card["models"].values():
            figures = scores["from_places"] | {"title": scores["title"], "from_roads": scores["f1"]}
            run.feedback.pushInfo(line.format_map(figures))
        run.feedback.pushInfo(card["verdict"])
        for path in files.values():
            run.call("report", study=run.study, output=path, overwrite=run.overwrite)
        best = card["models"][card["best"]]
        f1 = {"F1_FROM_PLACES": best["from_places"]["f1"], "F1": best["f1"]}
        return files | {"BEST": card["best"]} | f1


def _reported(run: Run, summary: Mapping[str, Any]) -> dict[str, Any]:
    run.log_findings(summary["findings"])
    return {"STUDY": summary["folder"], "ROUTE_COUNT": sum(summary["routes"].values())}
