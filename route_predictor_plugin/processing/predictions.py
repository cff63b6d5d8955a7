"""The algorithms that predict: one route, a table of origins and destinations, and flows."""

from functools import partial
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingOutputNumber,
    QgsProcessingParameterDateTime,
    QgsProcessingParameterPoint,
    QgsProcessingParameterString,
)
from qgis.PyQt.QtCore import Qt

from ..bridge.messages import tr
from ..settings import MODELS
from .algorithm import Algorithm, Run
from .outputs import WGS84, Output, add_layer
from .parameters import LINES, add, add_overwrite, add_source, add_study, choice

_POINTS_OR_LINES = [Qgis.ProcessingSourceType.VectorPoint, *LINES]
_ROAD_USE = {"road": "long", "probability": "double", "change": "double"}
_ALTERNATIVES = {"share": "double", "length_m": "double", "travel_time_s": "double"}
_UNROUTED = {"row": "long", "count": "double", "reason": "string(0)"}


class PredictRoute(Algorithm):
    key = "predict"

    def displayName(self) -> str:
        return tr("Predict a route")

    def shortHelpString(self) -> str:
        return tr(
            "Gives each model's route between two points, with its length, probability, precision"
            " and recall; the log names the trips that it was scored against. With route choice"
            " trained, it can also give each road's probability of use, and up to five different"
            " routes with their shares."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        add_study(self)
        help = tr("Snapped to the nearest road.")
        add(self, QgsProcessingParameterPoint("FROM", tr("Origin")), help)
        add(self, QgsProcessingParameterPoint("TO", tr("Destination")), help)
        departure = QgsProcessingParameterDateTime("AT", tr("Departure"), optional=True)
        add(self, departure, tr("By the city's clock."))
        driver = QgsProcessingParameterString("DRIVER", tr("Driver"), optional=True)
        add(self, driver, tr("One of the study's drivers; by default, the mean driver."))
        _add_models(self)
        _add_closed(self)
        add_overwrite(self)
        add_layer(self, "OUTPUT", tr("Predicted routes"), tr("One line for each model."))
        add_optional = partial(add_layer, self, optional=True, by_default=False)
        add_optional(
            "ROAD_USE", tr("Road use"), tr("Each road's probability, and the closures' change.")
        )
        add_optional(
            "ALTERNATIVES", tr("Alternative routes"), tr("Different routes, with their shares.")
        )

    def work(self, run: Run) -> dict[str, Any]:
        routes = Output(run, "OUTPUT", "routes")
        road_use = Output(run, "ROAD_USE", "road_use")
        alternatives = Output(run, "ALTERNATIVES", "alternatives")
        prediction = run.call(
            "predict",
            study=run.study,
            origin=_place(run, "FROM"),
            destination=_place(run, "TO"),
            at=run.value("DateTime", "AT").toString(Qt.DateFormat.ISODate) or None,
            driver=run.value("String", "DRIVER") or None,
            models=_models(run),
            closed=_roads(run, "CLOSED"),
            spread=road_use.is_wanted or alternatives.is_wanted,
        )
        for sentence in (prediction["reference"]["description"], *prediction["notes"]):
            run.feedback.pushInfo(sentence)
        return (
            routes.from_engine(partial(run.call, "export_routes", predictions=[prediction]))[0]
            | road_use.from_rows(prediction["road_use"], _ROAD_USE, has_lines=True)
            | alternatives.from_rows(prediction["alternatives"], _ALTERNATIVES, has_lines=True)
        )


class PredictPairs(Algorithm):
    key = "predictpairs"

    def displayName(self) -> str:
        return tr("Predict routes for origin–destination pairs")

    def shortHelpString(self) -> str:
        return tr(
            "Gives each model's route for every row of a table, or every line of a layer from its"
            " first point to its last. Pairs that cannot be routed are listed, with the reason."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        _add_pairs(self)
        _add_models(self)
        _add_closed(self)
        _add_pair_outputs(self, tr("Predicted routes"), tr("One line for each pair and model."))

    def work(self, run: Run) -> dict[str, Any]:
        return _route_pairs(run, "predict_pairs", "routes", models=_models(run))


class Flows(Algorithm):
    key = "flows"

    def displayName(self) -> str:
        return tr("Load flows onto the roads")

    def shortHelpString(self) -> str:
        return tr(
            "Spreads the trips of an origin–destination table over all routes, by the probabilities"
            " of the route choice model, and gives each road's flow. With closed roads it adds the"
            " change; with chosen roads, the part of each flow that uses them."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        _add_pairs(self)
        _add_closed(self)
        help = tr("A point on, or a line along, each road whose users are to be traced.")
        add_source(self, "THROUGH", tr("Chosen roads"), help, _POINTS_OR_LINES, optional=True)
        _add_pair_outputs(self, tr("Flows"), tr("Roads, with flow, change and flow_through."))

    def work(self, run: Run) -> dict[str, Any]:
        return _route_pairs(run, "flows", "flows", through=_roads(run, "THROUGH"))


def _add_models(algorithm: Algorithm) -> None:
    models = choice("MODELS", tr("Models"), MODELS, None, is_list=True)
    add(algorithm, models, tr("By default, all that are trained."))


def _add_closed(algorithm: Algorithm) -> None:
    help = tr("A point on, or a line along, each road to close in both directions.")
    add_source(algorithm, "CLOSED", tr("Closed roads"), help, _POINTS_OR_LINES, optional=True)


def _add_pairs(algorithm: Algorithm) -> None:
    add_study(algorithm)
    help = tr("Lines, or a table of coordinates or zones, with a count if a row is not one trip.")
    add_source(algorithm, "PAIRS", tr("Origins and destinations"), help)
    help = tr("Polygons or points, where the table names zones.")
    add_source(algorithm, "ZONES", tr("Zones"), help, optional=True)


def _add_pair_outputs(algorithm: Algorithm, label: str, help: str) -> None:
    add_overwrite(algorithm)
    add_layer(algorithm, "OUTPUT", label, help)
    table, help = Qgis.ProcessingSourceType.Vector, tr("Each one's row, count and reason.")
    label = tr("Pairs that could not be routed")
    add_layer(algorithm, "UNROUTED_PAIRS", label, help, table, optional=True, by_default=False)
    totals = {"TOTAL": tr("All trips"), "ROUTED": tr("Routed"), "UNROUTED": tr("Not routed")}
    for name, label in totals.items():
        algorithm.addOutput(QgsProcessingOutputNumber(name, label))


def _route_pairs(run: Run, verb: str, layer: str, **more: Any) -> dict[str, Any]:
    output, unrouted = Output(run, "OUTPUT", layer), Output(run, "UNROUTED_PAIRS", "unrouted")
    tables = {"pairs": run.sources["PAIRS"], "zones": run.sources["ZONES"]}
    write = partial(run.call, verb, study=run.study, closed=_roads(run, "CLOSED"), **tables, **more)
    results, answer = output.from_engine(write)
    if answer["unrouted_pairs"]:
        sentence = tr(
            "{unrouted:,.10g} of {total:,.10g} trips were not routed. Row {row}: {reason}."
        )
        run.feedback.pushWarning(sentence.format_map(answer | answer["unrouted_pairs"][0]))
    totals = {name.upper(): answer[name] for name in ("total", "routed", "unrouted")}
    listed = unrouted.from_rows(answer["unrouted_pairs"], _UNROUTED, has_lines=False)
    return results | listed | totals


def _place(run: Run, name: str) -> tuple[float, float]:
    point = run.value("Point", name, QgsCoordinateReferenceSystem(WGS84))
    return point.x(), point.y()


def _models(run: Run) -> list[str] | None:
    return run.value("EnumStrings", "MODELS") if run.parameters.get("MODELS") else None


def _roads(run: Run, name: str) -> list[int]:
    if run.sources[name] is None:
        return []
    return run.call("find_roads", study=run.study, shapes=run.sources[name])["roads"]
