"""The inputs that the benchmarks use, and studies of them that are kept between runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.storage.folder import MANIFEST

REAL = ("porto", "san_francisco")
#: At this scale the sample city has over 500,000 roads and 30 million fixes.
SCALES = {"sample": 1.0, "metropolis": 185.0}


@dataclass(frozen=True)
class Inputs:
    roads: Path
    gps: Path
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def flags(self) -> list[str]:
        """The settings for the command line."""
        return [f"--{name}={value}" for name, value in self.settings.items()]

    @property
    def parameters(self) -> dict[str, str]:
        """The settings for Processing."""
        return {name.upper(): value for name, value in self.settings.items()}


@dataclass(frozen=True)
class Cities:
    data: Path
    work: Path

    def inputs(self, city: str) -> Inputs:
        if city in SCALES:
            return Inputs(**Study.sample(self.work / city, scale=SCALES[city]))
        folder = self.data / city
        if city == "porto":
            return Inputs(folder / "roads.gpkg", folder / "trips.csv.gz")
        return Inputs(folder / "roads.shp.zip", folder / "cabs.csv.gz", {"status": "occupied=1"})

    def matched(self, city: str, folder: Path | None = None) -> Study:
        """From the raw GPS, by our matcher."""
        folder, inputs = folder or self.work / f"{city} matched", self.inputs(city)
        if (folder / MANIFEST).exists():
            return Study(folder)
        return Study.match(inputs.roads, inputs.gps, folder, **inputs.settings)

    def fixed(self, city: str, folder: Path | None = None) -> Study:
        """From the fixed benchmark routes, which no matcher of ours has touched."""
        folder = folder or self.work / f"{city} fixed"
        if (folder / MANIFEST).exists():
            return Study(folder)
        files = (self.data / city / f"benchmark_{name}.parquet" for name in ("roads", "routes"))
        return Study.import_routes(*files, folder)


def with_models(study: Study, models: Sequence[str]) -> Study:
    """Train those of the models that the study lacks."""
    missing = [name for name in models if name not in study.summary().models]
    return study.train(models=missing) if missing else study
