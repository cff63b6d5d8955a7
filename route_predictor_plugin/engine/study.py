"""`Study`, the one entry point. The command line and the plugin's server only wrap it.

Each method imports its own code, so that training loads no geometry library, and matching no torch.
"""

import os
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from .. import layers
from ..paths import full_path
from ..settings import (
    BOTH_WAYS,
    GpsSettings,
    ImportSettings,
    MatchSettings,
    PairsSettings,
    ReadingSettings,
    RoadSettings,
    SampleSettings,
    ScenarioSettings,
    TrainSettings,
    ZoneSettings,
)
from .core.answers import Exported, PairsResult, Place, Prediction, Roads, Scorecard, Start, Summary
from .core.findings import Inspection
from .core.options import checked, takes_settings
from .core.progress import Progress, silent
from .storage.contents import Contents, read_study
from .storage.folder import check_replaceable

if TYPE_CHECKING:
    from .analysis.changes.caught import CaughtChange
    from .analysis.gps_closures.answers import Diversion, FoundClosures
    from .analysis.periods import PeriodTrips
    from .analysis.scenario.answers import ScenarioResult
    from .analysis.traffic.answers import JunctionTurns, RoadTrips, Traffic
    from .analysis.travel_times.catchment import Catchment
    from .analysis.travel_times.matrix_files import Matrix
    from .jobs.downloading import RoadsRequest

FilePath: TypeAlias = str | os.PathLike[str]
#: A path, or a DataFrame or GeoDataFrame. Roads can also be a networkx graph, as from OSMnx.
Source: TypeAlias = Any


class Study:
    """A folder with a road network, matched routes, and the models trained on them.

    `Study(folder)` opens one; `Study.match` and `Study.import_routes` make one. A mistake in any
    input raises `InputError`, and leaves the study as it was.

    In every method, a place is (longitude, latitude) in WGS 84; `progress` is called with the
    name of a stage and the fraction of it that is done; and `overwrite` allows an existing study,
    file or GeoPackage layer to be replaced. An output's extension names its format.
    """

    def __init__(self, folder: FilePath) -> None:
        self.folder = full_path(folder)
        self._contents = Contents(read_study(self.folder))

    @property
    def contents(self) -> Contents:
        """What the folder holds now, even if another process has changed it."""
        self._contents = self._contents.refreshed(read_study(self.folder))
        return self._contents

    @staticmethod
    @takes_settings(SampleSettings)
    def sample(folder: FilePath, **settings: Any) -> dict[str, Path]:
        """Write the simulated sample city into `folder`; return the paths of `roads` and `gps`."""
        from .sample.files import write_sample

        chosen = checked(SampleSettings, settings)
        return write_sample(full_path(folder), **asdict(chosen))

    @staticmethod
    def roads_request(
        *,
        gps: Source = None,
        box: Sequence[float] | None = None,
        server: str | None = None,
        progress: Progress = silent,
        **settings: Any,
    ) -> "RoadsRequest":
        """Return the box that `get_roads` would send for the same arguments. Nothing is sent."""
        from .jobs.downloading import roads_request

        return roads_request(gps, box, server, checked(MatchSettings, settings), progress)

    @staticmethod
    def get_roads(
        output: FilePath,
        *,
        gps: Source = None,
        box: Sequence[float] | None = None,
        server: str | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
        **settings: Any,
    ) -> Inspection:
        """Download OpenStreetMap's roads. This sends one coarse box, and no fix, to a server.

        Args:
            output: The .osm.pbf or .osm file to write.
            gps: As for `match`. The roads of the area that it covers are downloaded.
            box: In place of `gps`: west, south, east and north, in degrees.
            server: The address of an Overpass server. By default, the public one.
            settings: `mode`, and how to read the GPS, as for `match`.
        """
        from .jobs.downloading import get_roads, roads_request

        chosen, path = checked(MatchSettings, settings), full_path(output)
        request = roads_request(gps, box, server, chosen, progress)
        return get_roads(request, chosen.mode, path, overwrite=overwrite, progress=progress)

    @staticmethod
    @takes_settings(MatchSettings)
    def propose_fields(roads: Source = None, gps: Source = None, **settings: Any) -> dict[str, Any]:
        """Return the field that `match` would use for each setting, judged from the first rows.

        Args:
            roads: As for `match`, or None to examine only the GPS.
            gps: As for `match`, or None to examine only the roads.
        """
        from .jobs.proposals import propose_fields

        return propose_fields(roads, gps, checked(MatchSettings, settings))

    @staticmethod
    @takes_settings(ReadingSettings)
    def inspect(
        roads: Source = None, gps: Source = None, *, progress: Progress = silent, **settings: Any
    ) -> Inspection:
        """Read and check `roads`, `gps` or both as `match` would, and return the `findings`.

        Nothing is matched or stored.
        """
        from .jobs.matching import inspect

        chosen = MatchSettings(**asdict(checked(ReadingSettings, settings)))
        return inspect(roads, gps, chosen, progress)

    @classmethod
    @takes_settings(MatchSettings)
    def match(
        cls,
        roads: Source,
        gps: Source,
        folder: FilePath,
        *,
        overwrite: bool = False,
        scheduler: str | None = None,
        progress: Progress = silent,
        **settings: Any,
    ) -> "Study":
        """Match GPS to roads, and return a new study of the routes.

        Args:
            roads: A line layer, an OpenStreetMap file, a GeoDataFrame or an OSMnx graph.
            gps: A file, a folder or a DataFrame of fixes or tracks.
            folder: Where to store the study.
            scheduler: The address of a Dask scheduler, to match on a cluster.
        """
        from .jobs.matching import match

        chosen, path = checked(MatchSettings, settings), full_path(folder)
        match(roads, gps, path, chosen, overwrite=overwrite, scheduler=scheduler, progress=progress)
        return cls(path)

    @classmethod
    @takes_settings(ImportSettings)
    def import_routes(
        cls,
        roads: Source,
        routes: Source,
        folder: FilePath,
        *,
        overwrite: bool = False,
        progress: Progress = silent,
        **settings: Any,
    ) -> "Study":
        """Return a new study of routes that are already matched.

        Args:
            roads: As for `match`.
            routes: A table with a list of road ids for each trip.
            folder: Where to store the study.
        """
        from .jobs.importing import import_routes

        chosen, path = checked(ImportSettings, settings), full_path(folder)
        check_replaceable(path, overwrite=overwrite)
        import_routes(roads, routes, path, chosen, progress, overwrite=overwrite)
        return cls(path)

    @classmethod
    @takes_settings(RoadSettings)
    def import_roads(
        cls,
        roads: Source,
        folder: FilePath,
        *,
        overwrite: bool = False,
        progress: Progress = silent,
        **settings: Any,
    ) -> "Study":
        """Return a new study of roads alone, which answers by costs typical of other cities.

        Args:
            roads: As for `match`.
            folder: Where to store the study. Give it GPS later with `add`.
        """
        from .jobs.roads_only import import_roads

        chosen, path = checked(RoadSettings, settings), full_path(folder)
        import_roads(roads, path, chosen, progress, overwrite=overwrite)
        return cls(path)

    @takes_settings(GpsSettings)
    def add(self, gps: Source, *, progress: Progress = silent, **settings: Any) -> "Study":
        """Match more `gps` into this study, and return the study.

        Trips that it already has are skipped. The models must be trained again. A setting that
        is not given keeps the value with which the study was matched. The first GPS of a study of
        roads alone also takes `split`, `seed` and `anonymise_m`, as `match` does.
        """
        from .jobs.matching import add

        add(gps, self.folder, settings, progress)
        return self

    @takes_settings(TrainSettings)
    def train(self, *, progress: Progress = silent, **settings: Any) -> "Study":
        """Train and score models, and return the study. Each can answer as soon as it is done."""
        from .jobs.training import train

        train(self.folder, checked(TrainSettings, settings), progress)
        return self

    def evaluate(self, *, progress: Progress = silent) -> Scorecard:
        """Return the scores of every trained model, and the shortest path, on the test trips."""
        from .evaluation.scorecard import scorecard

        return scorecard(self.contents, progress)

    def report(self, output: FilePath, *, overwrite: bool = False) -> None:
        """Write the scores to `output`: .csv, or an .html page that shows no trip or driver."""
        from .evaluation.report import report_path, write_report

        path = report_path(output, overwrite=overwrite)
        write_report(self.evaluate(), path, overwrite=overwrite)

    def summary(self) -> Summary:
        """Return what the study holds, and what matching used and dropped."""
        from .analysis.summary import summary

        return summary(self.contents)

    def warm(self) -> None:
        """Load the models and the kernels now, so that the first prediction is as quick as any."""
        from .analysis.prediction import warm

        warm(self.contents)

    def start(self, place: Place) -> Start:
        """Return `place` snapped to the nearest road, and where held-out trips went from there."""
        from .analysis.prediction import start

        return start(self.contents, place)

    def predict(
        self,
        origin: Place,
        destination: Place,
        *,
        via: Sequence[Place] | Source = (),
        at: str | datetime | None = None,
        driver: str | None = None,
        models: Sequence[str] | None = None,
        closed: Sequence[int] = (),
        scenario: Source = None,
        line: Sequence[Place] | None = None,
        spread: bool = False,
    ) -> Prediction:
        """Predict each model's route between two places.

        Args:
            origin: A place within 1,000 m of a road.
            destination: Likewise.
            via: Stops on the way, in order: places, or a layer of points.
            at: The departure, on the city's clock: "08:30" for a working day, "weekend 08:30",
                "Sunday 08:30", or a date and time. By default, any time.
            driver: One of `summary().drivers`. By default, an average driver.
            models: Names from `summary().models`. By default, all of them.
            closed: Road numbers from `find_roads`. An end on one moves to the nearest open road.
            scenario: A layer of changes, as for `check_changes`. Each route then has `before`.
            line: The places along a route of your own, to score the models against.
            spread: Also give `road_use` and `alternatives`. This needs the route-choice model.

        Returns:
            The routes with their lengths (m), travel times (s) and scores, and `notes` on what
            was closed, moved or assumed.

        Raises:
            NoRouteError: No way leads from the origin to the destination.
        """
        from .analysis.prediction import ClickRequest, predict

        request = ClickRequest(at, driver, models, closed, line, spread, via, scenario)
        return predict(self.contents, origin, destination, request)

    def predict_trip(
        self, trip: str, *, models: Sequence[str] | None = None, spread: bool = False
    ) -> Prediction:
        """Predict a test trip from its ends, departure and driver, and score against that trip.

        Args:
            trip: One of `summary().test_trips`.
            models: As for `predict`.
            spread: As for `predict`.
        """
        from .analysis.prediction import predict_trip

        return predict_trip(self.contents, trip, models, with_road_use=spread)

    def find_roads(self, shapes: Sequence[Sequence[Place]] | Source) -> Roads:
        """Find the roads that some shapes pick, to pass as `closed` or `through`.

        A point picks the nearest street, with both sides of a dual carriageway. A line picks the
        streets that it follows, or else those that it crosses. A polygon picks those that it
        touches. A two-way street is picked in both directions.

        Args:
            shapes: A layer in any CRS, as a file or a GeoDataFrame. Or a list, in WGS 84, of
                shapely or GeoJSON geometries, or of lists of places: one place makes a point,
                and more make a line.

        Returns:
            The road numbers, their lines, and a `description` that lists them.
        """
        from .analysis.selection import find_roads

        return find_roads(self.contents, shapes)

    def check_changes(self, changes: Source) -> "list[CaughtChange]":
        """Say what each feature of a scenario catches, or why it cannot be used.

        Args:
            changes: A layer in any CRS with the fields `change` (close, one_way, ban_turn, speed or
                new_road) and `value`: a file, a GeoDataFrame or a GeoJSON FeatureCollection.

        Returns:
            For each feature in order: its `row`, `change`, `description`, `lines`, `roads` and
            `problem`. A verb that is given a scenario with a problem refuses it.
        """
        from .analysis.changes.scenario import check_changes

        return check_changes(self.contents, changes)

    def describe_roads(self, roads: Sequence[int]) -> Roads:
        """Return the lines and the description of `roads`, numbers that `find_roads` gave."""
        from .analysis.road_lists import listed_roads

        return listed_roads(self.contents.network, roads)

    @takes_settings(PairsSettings)
    def predict_pairs(
        self,
        pairs: Source,
        *,
        zones: Source = None,
        at: str | datetime | None = None,
        driver: str | None = None,
        models: Sequence[str] | None = None,
        closed: Sequence[int] = (),
        scenario: Source = None,
        output: FilePath | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
        **settings: Any,
    ) -> PairsResult:
        """Predict each model's route for every row of a table of origins and destinations.

        Args:
            pairs: As for `flows`; it can also have a column `driver`.
            zones: As for `flows`.
            at: The departure of the rows that have none, written as for `predict`.
            driver: The driver of the rows that have none.
            models: As for `predict`.
            closed: As for `predict`.
            scenario: As for `predict`.
            output: A file to write the routes to.

        Returns:
            The totals, the rows that could not be routed, and a `layer` with one line for each
            routed row and model, with its length (m), its travel time (s) and the row's own
            columns.
        """
        from .analysis.demand import PairsRequest
        from .analysis.pairs import predict_pairs
        from .writing.outputs import Output

        target = None if output is None else Output(output, "routes", overwrite=overwrite)
        chosen = checked(PairsSettings, settings)
        request = PairsRequest(pairs, zones, at, closed, target, progress, chosen, scenario)
        return predict_pairs(self.contents, request, models, driver)

    @takes_settings(PairsSettings)
    def flows(
        self,
        pairs: Source,
        *,
        zones: Source = None,
        at: str | datetime | None = None,
        closed: Sequence[int] = (),
        scenario: Source = None,
        through: Sequence[int] = (),
        output: FilePath | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
        **settings: Any,
    ) -> PairsResult:
        """Load a table of origins and destinations onto the roads, by the route-choice model.

        Args:
            pairs: Lines; or the columns `from_lon`, `from_lat`, `to_lon` and `to_lat`; or, with
                `zones`, `origin` and `destination`. `count` and `departure` are optional. With
                `zones`, it can also be a square matrix.
            zones: A layer of the zones that the table names.
            at: The departure of the rows that have none, written as for `predict`.
            closed: As for `predict`. Adds the field `change`, and `extra_km` (vehicle-km). Trips
                that are cut off count neither before nor after.
            scenario: A layer of changes, as for `check_changes`. It adds the same as `closed`.
            through: Road numbers from `find_roads`. Adds the field `flow_through`, the part of
                each road's flow that also uses one of those roads.
            output: A file to write the flows to.

        Returns:
            The totals, the rows that could not be routed, and a `layer` with each road's `flow`,
            in the unit of `count`.
        """
        from .analysis.demand import PairsRequest
        from .analysis.flows import flows
        from .writing.outputs import Output

        target = None if output is None else Output(output, "flows", overwrite=overwrite)
        chosen = checked(PairsSettings, settings)
        request = PairsRequest(pairs, zones, at, closed, target, progress, chosen, scenario)
        return flows(self.contents, request, through)

    @takes_settings(ScenarioSettings)
    def scenario(
        self,
        changes: Source,
        *,
        compare: Sequence[Source] = (),
        pairs: Source = None,
        zones: Source = None,
        period: str | None = None,
        at: str | datetime | None = None,
        counts: Source = None,
        output: FilePath | None = None,
        report: FilePath | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
        **settings: Any,
    ) -> "ScenarioResult":
        """Work out what a layer of changes does to all trips, by the route-choice model.

        Args:
            changes: As for `check_changes`. The option takes the file's or the mapping's name.
            compare: More layers of changes, each tried alone on the same trips.
            pairs: As for `flows`. By default, the study's own trips, each at its own hour.
            zones: As for `flows`.
            period: Only the study's own trips that depart then, such as "weekdays 07:00-10:00".
            at: The departure of the rows of `pairs` that have none.
            counts: A layer of traffic counts, to scale the trips up to vehicles.
            output: A file to write each option's flows before and after to.
            report: An .html page to write, with the maps, the figures and the assumptions.

        Returns:
            The first option's four main figures, each option's figures in `options`, and a `layer`.
        """
        from .analysis.scenario.options import ScenarioRequest, try_options

        trips, chosen = (pairs, zones, period, at, counts), checked(ScenarioSettings, settings)
        request = ScenarioRequest(
            changes, compare, *trips, output, report, overwrite, progress, chosen
        )
        return try_options(self.contents, request)

    def prepare_scenario(self, period: str | None = None, *, progress: Progress = silent) -> None:
        """Load the trips of `period` on today's roads now, so that `scenario` answers sooner."""
        from .analysis.scenario.options import loaded_own_trips

        loaded_own_trips(self.contents, period, progress)

    def period(self, period: str | None = None) -> "PeriodTrips":
        """Return how a period is read, and how many trips depart in it.

        Args:
            period: Dates, days and hours on the city's clock, any of which can be left out:
                "2024-03-04..2024-03-15 weekdays 07:00-10:00". By default, all times.
        """
        from .analysis.periods import period_trips, read_period

        return period_trips(self.contents, read_period(self.contents, period))

    def traffic(
        self,
        *,
        period: str | None = None,
        compare: str | None = None,
        output: FilePath | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> "Traffic":
        """Count the observed trips on each road, with their speed, and return them as `layer`.

        Args:
            period: As for `Study.period`.
            compare: A second period. Adds its figures, and the change from them to `period`'s.
            output: A file to write the layer to.
        """
        from .analysis.traffic.all_roads import traffic
        from .writing.outputs import Output

        target = (
            None if output is None else Output(output, layers.TRAFFIC.name, overwrite=overwrite)
        )
        return traffic(self.contents, period, compare, target, progress)

    def road_trips(
        self,
        place: Place,
        *,
        period: str | None = None,
        towards: str = BOTH_WAYS,
        least_share: float = 0.0,
        output: FilePath | None = None,
        overwrite: bool = False,
    ) -> "RoadTrips":
        """Trace the observed trips that used a road: their `tree`, their `ends` and their `hours`.

        Args:
            place: On or near the street. A dual carriageway counts as one street.
            period: As for `Study.period`.
            towards: The direction of travel there, such as "north" or "southwest"; or "both".
            least_share: Leave roads with a smaller share of the trips out of the tree.
            output: A file to write the tree to.
        """
        from .analysis.traffic.road_trips import road_trips
        from .layers.answers import AnswerFiles

        answer = road_trips(self.contents, place, period, towards, least_share)
        return AnswerFiles((layers.TRIP_TREE, output), overwrite=overwrite).write(answer)

    def junction_turns(
        self,
        place: Place,
        *,
        period: str | None = None,
        radius_m: float | None = None,
        output: FilePath | None = None,
        overwrite: bool = False,
    ) -> "JunctionTurns":
        """Count the observed turning `movements` between the `arms` of a junction.

        Args:
            place: At or near the junction.
            period: As for `Study.period`.
            radius_m: Take all within this distance of the place as the junction. By default, its
                extent is found from the roads, so that a roundabout is taken whole.
            output: A file to write the movements to.
        """
        from .analysis.traffic.junction_turns import junction_turns
        from .layers.answers import AnswerFiles

        answer = junction_turns(self.contents, place, period, radius_m)
        return AnswerFiles((layers.MOVEMENTS, output), overwrite=overwrite).write(answer)

    @takes_settings(ZoneSettings)
    def matrix(
        self,
        zones: Source,
        *,
        at: str | datetime | None = None,
        scenario: Source = None,
        period: str | None = None,
        output: FilePath | None = None,
        omx: FilePath | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
        **settings: Any,
    ) -> "Matrix":
        """Give the expected time and distance, and the observed trips, between zones.

        Args:
            zones: A layer of up to 10,000 polygons or points.
            at: The departure of the modelled trips, written as for `predict`.
            scenario: A layer of changes to the network, for the modelled trips.
            period: The period of the observed trips. By default, all times.
            output: A .csv, .parquet, .gpkg or .omx file to write.
            omx: An .omx file to write as well.

        Returns:
            A `layer` with `origin`, `destination`, `time_s`, `length_m` and `observed_trips`, and
            the same as square arrays, in `cells`.
        """
        from .analysis.travel_times.matrix import MatrixRequest, matrix
        from .analysis.travel_times.matrix_files import MatrixFiles

        files = MatrixFiles(output, omx, overwrite=overwrite)
        chosen = checked(ZoneSettings, settings)
        request = MatrixRequest(zones, at, scenario, period, chosen, progress)
        return files.write(matrix(self.contents, request), progress)

    def catchment(
        self,
        origin: Place,
        minutes: str | float | Sequence[float] = (5, 10),
        *,
        direction: str = "from",
        at: str | datetime | None = None,
        scenario: Source = None,
        output: FilePath | None = None,
        roads: FilePath | None = None,
        overwrite: bool = False,
    ) -> "Catchment":
        """Find the area and the streets within some minutes of a place, by expected travel time.

        Args:
            origin: A place within 1,000 m of a street.
            minutes: The limits.
            direction: "from" the place, or "to" it.
            at: The departure, written as for `predict`.
            scenario: A layer of changes to the network.
            output: A file to write the areas to.
            roads: A file to write the streets to, cut at each limit.
        """
        from .analysis.travel_times.catchment import CatchmentRequest, catchment
        from .layers.answers import AnswerFiles

        files = AnswerFiles(
            (layers.CATCHMENT, output), (layers.CATCHMENT_ROADS, roads), overwrite=overwrite
        )
        request = CatchmentRequest(minutes, direction, at, scenario)
        return files.write(catchment(self.contents, origin, request))

    def find_closures(
        self,
        *,
        period: str | None = None,
        output: FilePath | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> "FoundClosures":
        """Find the roads and hours that the trips avoided, as the layer `closures` has them.

        Args:
            period: List only the closures that overlap it. They keep their numbers.
            output: A file to write the layer to.
        """
        from .analysis.gps_closures.listing import find_closures
        from .analysis.periods import read_period
        from .layers.answers import AnswerFiles

        answer = find_closures(self.contents, read_period(self.contents, period), progress)
        return AnswerFiles((layers.CLOSURES, output), overwrite=overwrite).write(answer)

    def diversion(
        self,
        closure: int | None = None,
        *,
        closed: Sequence[int] = (),
        period: str | None = None,
        output: FilePath | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> "Diversion":
        """Set the diversion that route choice predicts for a past closure beside the driven one.

        Args:
            closure: A number from `find_closures`.
            closed: In place of `closure`, road numbers from `find_roads`.
            period: When the roads `closed` were closed.
            output: A file to write the open roads within 600 m to, with both changes in trips.
        """
        from .analysis.gps_closures.diversion import diversion
        from .layers.answers import AnswerFiles

        answer = diversion(self.contents, closure, closed, period, progress)
        return AnswerFiles((layers.DIVERSION, output), overwrite=overwrite).write(answer)

    def layer(self, name: str, *, period: str | None = None) -> pd.DataFrame:
        """Return the layer `name` as a GeoDataFrame in WGS 84. Arguments are as for `export`."""
        from .layers.making import make_layer
        from .writing.frames import frame_of

        return frame_of(make_layer(self.contents, name, period=period))

    def export(
        self,
        name: str,
        output: FilePath,
        *,
        period: str | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> Exported:
        """Write the layer `name`, one of `summary().layers`, to the file `output`.

        A `period`, written as for `Study.period`, keeps only the trips that depart in it.
        """
        from .layers.making import make_layer
        from .writing.outputs import Output

        target = Output(output, name, overwrite=overwrite)
        layer = make_layer(self.contents, name, progress, period)
        target.write(layer, progress)
        return Exported(list(layer.notes))

    def export_gmns(
        self, output: FilePath, *, period: str | None = None, overwrite: bool = False
    ) -> Exported:
        """Write the layers `network` and `turns` for a `period` as GMNS, to a .zip of CSV files."""
        from .analysis.periods import read_period
        from .layers.gmns import write_gmns

        chosen = read_period(self.contents, period)
        return write_gmns(self.contents, chosen, output, overwrite=overwrite)

    @staticmethod
    def export_routes(
        predictions: Prediction | Sequence[Prediction], output: FilePath, *, overwrite: bool = False
    ) -> None:
        """Write the routes of one or more `predictions`, with their figures, to `output`."""
        from .layers.answers import routes_layer
        from .writing.outputs import Output

        many = [predictions] if isinstance(predictions, Prediction) else predictions
        Output(output, "routes", overwrite=overwrite).write(routes_layer(many))

    @staticmethod
    def export_spread(
        prediction: Prediction, name: str, output: FilePath, *, overwrite: bool = False
    ) -> None:
        """Write a layer of a prediction that was made with `spread=True`.

        Args:
            prediction: From `predict` or `predict_trip`.
            name: "road_use" or "alternatives".
            output: The file to write.
        """
        from .layers.answers import spread_layer
        from .writing.outputs import Output

        Output(output, name, overwrite=overwrite).write(spread_layer(prediction, name))

    def graph(self) -> Any:
        """Return the roads as a networkx MultiDiGraph like OSMnx's, with lengths in metres."""
        from .roads.graphs import to_networkx

        return to_networkx(self.contents.network)
