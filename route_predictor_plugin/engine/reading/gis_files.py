"""Layers that GDAL reads: GeoPackage, Shapefile, GeoJSON, GPX and the rest."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio

from ..core.errors import InputError
from .archives import datasets
from .gdal_paths import gdal_path, path_in_zip
from .geometry import wkb_types
from .table import (
    BATCH_ROWS,
    FEATURE_ID,
    GEOMETRY,
    Bounds,
    Table,
    WhichLayerError,
    arrow_column,
    is_text,
    listed,
)

_SHAPEFILE = "ESRI Shapefile"
_OSM_LAYERS = {"points", "lines", "multilinestrings", "multipolygons", "other_relations"}
_CURVES = range(8, 13)  # The WKB types from CircularString to MultiSurface.


def open_layer(
    path: Path,
    layer: str | None,
    kinds: Sequence[str],
    encoding: str | None = None,
    layer_setting: str | None = None,
) -> Table:
    """Open the named layer, or else choose one by its geometry type: see `open_table`."""
    name = path.name
    with _without_m_warning():
        path, layer = _chosen_layer(path, layer, kinds, layer_setting)
        info = pyogrio.read_info(path, layer=layer, encoding=encoding)
        # GDAL turns all text into UTF-8, except that of a shapefile that declares no encoding.
        is_undeclared = (
            info["driver"] == _SHAPEFILE and info["encoding"] != "UTF-8" and not encoding
        )
    if encoding and info["driver"] != _SHAPEFILE:
        raise InputError(f"{name} states its own encoding; leave the encoding out.")
    if is_undeclared:  # pyogrio has taken the names as Latin-1, and the rows come as UTF-8.
        info["fields"] = [field.encode(info["encoding"]).decode() for field in info["fields"]]
    own_fields, id_field = list(info["fields"]), info["fid_column"]
    has_geometry = info["geometry_type"] is not None

    def read(wanted: list[str], bounds: Bounds | None) -> Iterator[pa.Table]:
        with _without_m_warning():
            stream = pyogrio.open_arrow(
                path,
                layer=layer,
                columns=[field for field in wanted if field in own_fields],
                bbox=bounds,
                encoding=encoding or ("UTF-8" if is_undeclared else None),
                return_fids=True,
                batch_size=BATCH_ROWS,
                use_pyarrow=True,
                # As timestamps, times that were stored with no zone would come out as UTC.
                datetime_as_string=True,
            )
        rows = 0
        with stream as (_, reader):
            for batch in reader:
                rows += len(batch)
                found = dict(zip(batch.schema.names, batch.columns, strict=True))
                columns = {field: found[field] for field in wanted}
                if info["driver"] == _SHAPEFILE:
                    _check_utf8(columns.values())
                # GDAL puts the feature ids first, and the geometry last.
                columns[FEATURE_ID] = batch.column(0)
                if has_geometry:
                    wkb = arrow_column(batch.columns[-1])
                    columns[GEOMETRY] = _curves_as_lines(wkb, columns[FEATURE_ID], path, layer)
                yield pa.table(columns)
        if bounds is None and rows < info["features"]:
            # On a truncated file the Arrow reader stops silently. This reader raises the error.
            pyogrio.raw.read(path, layer=layer, columns=own_fields[:1], read_geometry=False)

    fields = [*own_fields, id_field] if id_field and id_field not in own_fields else own_fields
    row_count = info["features"] if info["features"] >= 0 else None
    return Table(name, fields, read, has_geometry, info["crs"], row_count)


@contextmanager
def _without_m_warning() -> Iterator[None]:
    """Hide pyogrio's warning that it drops M values: its Arrow batches do keep them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Measured")
        yield


def _check_utf8(columns: Iterable[pa.Array]) -> None:
    try:
        for column in filter(is_text, columns):
            column.validate(full=True)
    except pa.ArrowInvalid as error:
        raise UnicodeError(error) from error


class _Layer(NamedTuple):
    dataset: Path  #: As pyogrio takes it.
    name: str
    kind: str = ""  #: Its geometry type.


def _layers(path: Path) -> dict[str, _Layer]:
    """The file's layers by name. In a zip, a name that occurs again has its folder in front."""
    is_zip = path.suffix.lower() == ".zip" and path.is_file()
    inside = datasets(path) if is_zip else []
    if is_zip and not inside:
        raise InputError(
            f"{path.name} holds no layer or text that can be read inside a zip; unzip it, and"
            " choose the file."
        )
    sources = {str(member): path_in_zip(path, member) for member in inside} or {"": gdal_path(path)}
    layers: dict[str, _Layer] = {}
    for member, dataset in sources.items():
        for name, kind in pyogrio.list_layers(dataset):
            layers[f"{member}/{name}" if name in layers else name] = _Layer(
                dataset, name, str(kind)
            )
    layers.pop("layer_styles", None)  # QGIS stores its styles in this table.
    return layers


def _chosen_layer(
    path: Path, layer: str | None, kinds: Sequence[str], setting: str | None
) -> tuple[Path, str]:
    """What to give pyogrio as the path and as the layer."""
    if path.suffix.lower() == ".gpx" and layer in (None, "tracks"):
        # Only the points of a track have its times.
        return gdal_path(path), "track_points" if "Point" in kinds[:1] else "tracks"
    layers = _layers(path)
    if set(layers) == _OSM_LAYERS:
        raise InputError(
            f"{path.name} is OpenStreetMap data, which only serves as the roads; give it as those,"
            " or save its layer as a GeoPackage."
        )
    chosen = layers[_layer_name(path, layers, layer, kinds, setting)]
    return chosen.dataset, chosen.name


def _layer_name(
    path: Path,
    layers: dict[str, _Layer],
    layer: str | None,
    kinds: Sequence[str],
    setting: str | None,
) -> str:
    if layer:
        if layer in layers:
            return layer
        for name in layers:
            if name.casefold() == layer.casefold():
                return str(name)
        raise InputError(f"{path.name} has no layer '{layer}'; choose among {listed([*layers])}.")
    names = list(layers)
    for kind in kinds:
        if of_kind := [name for name in layers if kind in layers[name].kind]:
            names = of_kind
            break
    if len(names) != 1:
        raise WhichLayerError(path.name, names, setting)
    return str(names[0])


def _curves_as_lines(wkb: pa.Array, ids: pa.Array, path: Path, layer: str | None) -> pa.Array:
    """Shapely has no curves, so have GDAL read those again as lines."""
    is_curve = np.isin(wkb_types(wkb) % 1000, _CURVES)
    if not is_curve.any():
        return wkb
    with _without_m_warning():
        lines = pyogrio.raw.read(path, layer=layer, columns=[], fids=ids.to_numpy()[is_curve])[2]
    return pc.replace_with_mask(wkb, pa.array(is_curve), pa.array(lines, wkb.type))
