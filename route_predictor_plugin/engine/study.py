"""The one entry point, which the command line and the plugin's server only wrap.

Each verb imports its own code: so training needs no geometry library, and matching no torch.
"""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ..settings import ImportSettings, MatchSettings, TrainSettings
from .core.answers import PairsResult, Place, Prediction, Roads, Scorecard, Start, Summary
from .core.options import checked
from .core.progress import Progress, silent
from .storage.contents import Contents, read_study
from .storage.folder import check_replaceable

FilePath: TypeAlias = str | os.PathLike[str]
#: A path, or a DataFrame or GeoDataFrame. Roads can also be a networkx graph, as from OSMnx.
Source: TypeAlias = Any


class Study:
    """A folder with a road network, matched routes, and the models trained on them.

    Keyword `settings` are those of `route_predictor_plugin.settings`. A mistake in any input
    raises `InputError`, and leaves the study as it was.
    """

    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._contents = Contents(read_study(self.folder))

    @property
    def contents(self) -> Contents:
        """What the folder holds now, whoever wrote it."""
        self._contents = self._contents.refreshed(read_study(self.folder))
        return self._contents

    @staticmethod
    def sample(folder: FilePath, *, scale: float = 1.0, seed: int = 0) -> dict[str, Path]:
        """Write the simulated sample city, and return the paths of its `roads` and its `gps`."""
        from .sample.files import write_sample

        return write_sample(Path(folder).expanduser(), scale=scale, seed=seed)

    @staticmethod
    def propose_fields(roads: Source = None, gps: Source = None, **settings: Any) -> dict[str, Any]:
        """The field that matching would use for each setting, judged from a sample."""
        from .jobs.proposals import propose_fields

        return propose_fields(roads, gps, checked(MatchSettings, settings))

    @classmethod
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
        """Match GPS to roads, and make a study of the routes."""
        from .jobs.matching import match

        chosen = checked(MatchSettings, settings)
        check_replaceable(Path(folder).expanduser(), overwrite=overwrite)
        match(roads, gps, Path(folder).expanduser(), chosen, scheduler=scheduler, progress=progress)
        return cls(folder)

    @classmethod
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
        """Make a study from a table with a list of road ids for each trip."""
        from .jobs.importing import import_routes

        chosen = checked(ImportSettings, settings)
        check_replaceable(Path(folder).expanduser(), overwrite=overwrite)
        import_routes(roads, routes, Path(folder).expanduser(), chosen, progress)
        return cls(folder)

    def add(self, gps: Source, *, progress: Progress = silent, **settings: Any) -> "Study":
        """Match more GPS, skipping trips that the study has. The models must be trained again."""
        from .jobs.matching import add

        add(gps, self.folder, settings, progress)
        return self

    def train(self, *, progress: Progress = silent, **settings: Any) -> "Study":
        """Train and score models. Each can answer as soon as it is done."""
        from .jobs.training import train

        train(self.folder, checked(TrainSettings, settings), progress)
        return self

    def evaluate(self, *, progress: Progress = silent) -> Scorecard:
        """Every trained model, and the shortest path, against the test trips."""
        from .evaluation.scorecard import scorecard

        return scorecard(self.contents, progress)

    def report(self, output: FilePath, *, overwrite: bool = False) -> None:
        """Write the scores as CSV, or as one HTML page that holds no single trip or driver."""
        from .evaluation.report import write_report

        write_report(self.evaluate(), Path(output).expanduser(), overwrite=overwrite)

    def summary(self) -> Summary:
        """What the study holds, and what matching used and dropped."""
        from .analysis.summary import summary

        return summary(self.contents)

    def warm(self) -> None:
        """Load the models and the kernels now, so that the first prediction is as quick as any."""
        from .analysis.prediction import warm

        warm(self.contents)

    def start(self, place: Place) -> Start:
        """Snap a place to the road, and say where held-out trips go from there."""
        from .analysis.prediction import start

        return start(self.contents, place)

    def predict(
        self,
        origin: Place,
        destination: Place,
        *,
        at: str | datetime | None = None,
        driver: str | None = None,
        models: Sequence[str] | None = None,
        closed: Sequence[int] = (),
        line: Sequence[Place] | None = None,
        spread: bool = False,
    ) -> Prediction:
        """Each model's route between two places, given as (longitude, latitude).

        `closed` lists roads from `find_roads`. `line` is a route of the user's own to score
        against. `spread` adds each road's probability of use, and the different routes.
        """
        from .analysis.prediction import Request, predict

        request = Request(at, driver, models, closed, spread)
        return predict(self.contents, origin, destination, request, line)

    def predict_trip(
        self, trip: str, *, models: Sequence[str] | None = None, spread: bool = False
    ) -> Prediction:
        """Each model's route for one of `summary().test_trips`, scored against that trip."""
        from .analysis.prediction import predict_trip

        return predict_trip(self.contents, trip, models, spread)

    def find_roads(self, shapes: Sequence[Sequence[Place]] | Source) -> Roads:
        """Both directions of the street at each point, or along each line: places, or a layer."""
        from .analysis.selection import find_roads

        return find_roads(self.contents, shapes)

    def describe_roads(self, roads: Sequence[int]) -> Roads:
        """The lines and the description of road numbers that `find_roads` gave earlier."""
        from .analysis.picking import picked_roads

        return picked_roads(self.contents, roads)

    def predict_pairs(
        self,
        pairs: Source,
        *,
        zones: Source = None,
        at: str | datetime | None = None,
        driver: str | None = None,
        models: Sequence[str] | None = None,
        closed: Sequence[int] = (),
        output: FilePath | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> PairsResult:
        """Each model's route for every row of a table of origins and destinations."""
        from .analysis.demand import PairsRequest
        from .analysis.pairs import predict_pairs
        from .writing.outputs import Output

        target = None if output is None else Output(output, "routes", overwrite=overwrite)
        request = PairsRequest(pairs, zones, at, closed, target, progress)
        return predict_pairs(self.contents, request, models, driver)

    def flows(
        self,
        pairs: Source,
        *,
        zones: Source = None,
        at: str | datetime | None = None,
        closed: Sequence[int] = (),
        through: Sequence[int] = (),
        output: FilePath | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> PairsResult:
        """Load a table of origins, destinations and counts onto the roads.

        The layer has `flow`; with `closed`, also `change`; with `through`, also `flow_through`,
        the part of each road's flow that uses those roads.
        """
        from .analysis.demand import PairsRequest
        from .analysis.flows import flows
        from .writing.outputs import Output

        target = None if output is None else Output(output, "flows", overwrite=overwrite)
        request = PairsRequest(pairs, zones, at, closed, target, progress)
        return flows(self.contents, request, through)

    def layer(self, name: str) -> pd.DataFrame:
        """One of `settings.LAYERS`, as a GeoDataFrame."""
        from .layers.making import make_layer
        from .writing.frames import frame_of

        return frame_of(make_layer(self.contents, name))

    def export(
        self, name: str, output: FilePath, *, overwrite: bool = False, progress: Progress = silent
    ) -> None:
        """Write one of `settings.LAYERS`, in the format that the file's extension names."""
        from .layers.making import make_layer
        from .writing.outputs import Output

        checked_output = Output(output, name, overwrite=overwrite)
        checked_output.write(make_layer(self.contents, name, progress), progress)

    @staticmethod
    def export_routes(
        predictions: Prediction | Sequence[Prediction], output: FilePath, *, overwrite: bool = False
    ) -> None:
        """Write predicted routes, with their model, length, probability, precision and recall."""
        from .layers.making import routes_layer
        from .writing.outputs import Output

        many = [predictions] if isinstance(predictions, Prediction) else predictions
        Output(output, "routes", overwrite=overwrite).write(routes_layer(many))

    @staticmethod
    def export_spread(
        prediction: Prediction, name: str, output: FilePath, *, overwrite: bool = False
    ) -> None:
        """Write the "road_use" or the "alternatives" of a prediction made with `spread`."""
        from .layers.making import spread_layer
        from .writing.outputs import Output

        Output(output, name, overwrite=overwrite).write(spread_layer(prediction, name))

    def graph(self) -> Any:
        """The network as a networkx MultiDiGraph, laid out as OSMnx does."""
        from .roads.graphs import to_networkx

        return to_networkx(self.contents.network)
