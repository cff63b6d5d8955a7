"""Writes the sample city's roads and GPS."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from ...paths import full_path
from ..core.arrays import Ragged, offsets_of
from ..core.errors import InputError
from ..reading.gdal_paths import gdal_path
from ..writing.disk import explain_failure
from ..writing.gdal import write_with_gdal
from ..writing.geometry import with_wkb
from ..writing.saving import replacing
from ..writing.streams import Batch, Layer, layer_of_lines, points
from .city import CLOSURE_START, City

_PARQUET_ABOVE_SCALE = 10.0
_BATCH_TRIPS = 20_000


def write_sample(
    folder: Path, *, scale: float = 1.0, seed: int = 0, closure_hours: float = 0.0
) -> dict[str, Path]:
    """Write the files that are missing, and return the paths of `roads` and `gps`."""
    folder = full_path(folder)
    gps = "gps.parquet" if scale > _PARQUET_ABOVE_SCALE else "gps.gpkg"
    paths = {"roads": folder / "roads.gpkg", "gps": folder / gps}
    settings = f"scale {scale:g}, seed {seed}"
    if closure_hours:
        settings += f", a closure of {closure_hours:g} hours"
    label = f"Simulated by Route Predictor ({settings}); not a real place."
    with explain_failure(f"The sample could not be written to {folder}"):
        for path in paths.values():
            if path.exists() and _label_of(path) != label:
                raise InputError(f"{path} exists and is not this sample; choose another folder.")
        if all(path.exists() for path in paths.values()):
            return paths
        folder.mkdir(parents=True, exist_ok=True)
    city = City(scale, seed)
    if closure_hours:
        end = CLOSURE_START + np.timedelta64(round(closure_hours * 3600), "s")
        city.close(city.busiest_avenue(), CLOSURE_START, end)
    for name, path in paths.items():
        if path.exists():
            continue
        with replacing(path, overwrite=False) as draft:
            if path.suffix == ".parquet":
                _write_parquet(city, draft, label)
            else:
                layer = _streets(city) if name == "roads" else _fixes(city)
                tables = (with_wkb(layer.kind, batch) for batch in layer.batches)
                options = {"DESCRIPTION": label}
                write_with_gdal(layer.kind, tables, draft, f"simulated_{name}", "GPKG", options)
    return paths


def _label_of(path: Path) -> str | None:
    """The description stored in a file, which tells this sample from any other data."""
    try:
        if path.suffix == ".parquet":
            return (pq.read_schema(path).metadata or {}).get(b"DESCRIPTION", b"").decode()
        metadata = pyogrio.read_info(gdal_path(path), layer=0)["layer_metadata"]
        return (metadata or {}).get("DESCRIPTION")
    except (OSError, DataSourceError, DataLayerError, pa.ArrowException):
        return None


def _streets(city: City) -> Layer:
    lines = city.streets.geometry.array
    shapes = Ragged(shapely.get_coordinates(lines), offsets_of(shapely.get_num_coordinates(lines)))
    return layer_of_lines(shapes, city.streets.drop(columns="geometry"))


def _fixes(city: City) -> Layer:
    fixes, position = city.fixes(), ["longitude", "latitude"]
    batch = Batch(fixes.drop(columns=position), points(fixes[position].to_numpy()))
    return Layer("Point", len(fixes), len(fixes), iter([batch]))


def _write_parquet(city: City, path: Path, label: str) -> None:
    """Write the GPS in batches, since a large sample does not fit in memory."""
    batches = (
        pa.table(city.fixes(start, start + _BATCH_TRIPS))
        for start in range(0, len(city.trips), _BATCH_TRIPS)
    )
    first = next(batches)
    with pq.ParquetWriter(path, first.schema.with_metadata({"DESCRIPTION": label})) as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch)
