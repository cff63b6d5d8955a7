"""The algorithms that make a study: the sample city, matching, adding GPS and importing routes."""

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingException,
    QgsProcessingOutputFolder,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterNumber,
)

from ..bridge.messages import tr
from ..bridge.sources import LayerSource
from ..settings import GpsSettings, ImportSettings, MatchSettings
from .algorithm import Algorithm, Run
from .outputs import Output, add_layer, refuse_to_replace
from .parameters import (
    LINES,
    add,
    add_folder,
    add_overwrite,
    add_settings,
    add_source,
    add_study,
    read_settings,
)


class Sample(Algorithm):
    key = "sample"

    def displayName(self) -> str:
        return tr("Make the sample city")

    def shortHelpString(self) -> str:
        return tr(
            "Simulates a town and the GPS of its drivers, to try the other algorithms on. The same"
            " seed gives the same town."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        kinds = Qgis.ProcessingNumberParameterType
        scale = QgsProcessingParameterNumber(
            "SCALE", tr("Scale"), kinds.Double, 1.0, False, 0.1, 10
        )
        add(self, scale, tr("Multiplies the size of the town and the number of trips."))
        seed = QgsProcessingParameterNumber("SEED", tr("Seed"), kinds.Integer, 0, False, 0)
        add(self, seed, tr("Seed of the simulation."))
        add_overwrite(self)
        add_layer(self, "ROADS", tr("Sample roads"), tr("The simulated streets."))
        points = Qgis.ProcessingSourceType.VectorPoint
        add_layer(self, "GPS", tr("Sample GPS"), tr("The simulated fixes."), points)

    def work(self, run: Run) -> dict[str, Any]:
        roads, gps = Output(run, "ROADS", "roads"), Output(run, "GPS", "gps")
        size = {"scale": run.value("Double", "SCALE"), "seed": run.value("Int", "SEED")}
        files = run.call("sample", folder=run.engine.scratch / "sample", **size)
        return roads.from_file(files["roads"]) | gps.from_file(files["gps"])


class Match(Algorithm):
    key = "match"

    def displayName(self) -> str:
        return tr("Match GPS to roads")

    def shortHelpString(self) -> str:
        return tr(
            "Cuts GPS into trips, finds the route of each on the roads, and saves them as a study:"
            " a folder that the other algorithms and the panel open. Fields left empty are"
            " recognised by their names. The log says what was dropped, and why."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        add_source(self, "ROADS", tr("Roads"), tr("Lines, in any CRS."), LINES)
        _add_gps(self)
        add_settings(self, MatchSettings)
        _add_new_study(self)

    def work(self, run: Run) -> dict[str, Any]:
        inputs = {"roads": run.sources["ROADS"], "gps": _gps(run)}
        return _make_study(run, "match", inputs | read_settings(run, MatchSettings))


class ImportRoutes(Algorithm):
    key = "importroutes"

    def displayName(self) -> str:
        return tr("Import matched routes")

    def shortHelpString(self) -> str:
        return tr(
            "Makes a study from routes that are already matched: a table with a list of road ids"
            " for each trip and, if it has them, the driver, the departure and the split."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        add_source(self, "ROADS", tr("Roads"), tr("Lines, with a field of road ids."), LINES)
        add_source(self, "ROUTES", tr("Routes"), tr("A table with one row for each trip."))
        add_settings(self, ImportSettings)
        _add_new_study(self)

    def work(self, run: Run) -> dict[str, Any]:
        inputs = {"roads": run.sources["ROADS"], "routes": run.sources["ROUTES"]}
        return _make_study(run, "import_routes", inputs | read_settings(run, ImportSettings))


class AddGps(Algorithm):
    key = "addgps"

    def displayName(self) -> str:
        return tr("Add GPS to a study")

    def shortHelpString(self) -> str:
        return tr(
            "Matches more GPS on a study's roads. Trips that it already has are skipped, and stay"
            " on their side of the split. Train the models again afterwards."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        add_study(self)
        _add_gps(self)
        add_settings(self, GpsSettings)
        self.addOutput(QgsProcessingOutputFolder("STUDY", tr("Study")))
        self.addOutput(QgsProcessingOutputNumber("ROUTE_COUNT", tr("Usable routes")))

    def work(self, run: Run) -> dict[str, Any]:
        settings = read_settings(run, GpsSettings)
        return _reported(run, run.call("add", study=run.study, gps=_gps(run), **settings))


def _add_gps(algorithm: Algorithm) -> None:
    help = tr("Points, lines, or a table with coordinates.")
    add_source(algorithm, "GPS", tr("GPS"), help, optional=True)
    help = tr("A folder of GPX, CSV or other files, in place of the GPS layer.")
    add_folder(algorithm, "GPS_FOLDER", tr("Or a folder of GPS files"), help, optional=True)


def _gps(run: Run) -> LayerSource | str:
    given = [each for each in (run.sources["GPS"], run.value("File", "GPS_FOLDER")) if each]
    if not given:
        raise QgsProcessingException(tr("No GPS was given; choose a layer, a file or a folder."))
    if len(given) > 1:
        raise QgsProcessingException(tr("Both a GPS layer and a folder were given; clear one."))
    return given[0]


def _add_new_study(algorithm: Algorithm) -> None:
    add_overwrite(algorithm)
    folder = QgsProcessingParameterFolderDestination("STUDY", tr("Study"))
    add(algorithm, folder, tr("A new or empty folder. A temporary one goes when QGIS closes."))
    add_layer(algorithm, "OUTPUT", tr("Matched routes"), tr("One line each."), optional=True)
    algorithm.addOutput(QgsProcessingOutputNumber("ROUTE_COUNT", tr("Usable routes")))


def _make_study(run: Run, verb: str, arguments: dict[str, Any]) -> dict[str, Any]:
    folder = Path(run.value("FileOutput", "STUDY")).absolute()
    refuse_to_replace(
        run, any(folder.glob("[!.]*")), tr("A study or other file in {}").format(folder)
    )
    output = Output(run, "OUTPUT", "matched")
    results = _reported(run, run.call(verb, folder=folder, overwrite=True, **arguments))
    if output.is_wanted:
        results |= output.from_engine(partial(run.call, "export", study=folder, name="matched"))[0]
    return results


def _reported(run: Run, summary: dict[str, Any]) -> dict[str, Any]:
    for sentence in summary["report"]:
        run.feedback.pushInfo(sentence)
    return {"STUDY": summary["folder"], "ROUTE_COUNT": sum(summary["routes"].values())}
