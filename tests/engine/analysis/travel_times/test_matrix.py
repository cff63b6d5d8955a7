import geopandas as gpd
import h5py
import numpy as np
import pandas as pd
import pytest
import shapely

from route_predictor_plugin import layers
from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.analysis.travel_times import matrix
from route_predictor_plugin.engine.cli import main
from tests.engine.options import layer
from tests.engine.studies import place

BRIDGE = layer([shapely.Point(0, 150)])


def points(**xy):
    return layer(shapely.points([*xy.values()]), zone=[*xy])


def findings_of(answer):
    return {each.item: each for each in answer.findings}


def test_time_and_length_are_means_over_the_routes(fork):
    """Each road takes 40 s if driven often, and the south way is longer than the north."""
    [route] = fork.predict(place(200, 0), place(2200, 0), models=["choice"]).routes
    north_m, south_m = (1200 + 2 * np.hypot(400, y) for y in (400, 480))
    assert route.length_m == pytest.approx(south_m, abs=1)
    table = fork.matrix(points(west=(200, 0), east=(2200, 0))).layer
    assert list(table) == list(layers.MATRIX.fields)
    assert table[["origin", "destination"]].sum(axis=1).tolist() == [
        *("westwest", "westeast", "eastwest", "easteast")
    ]
    mean_m = route.probability * south_m + (1 - route.probability) * north_m
    assert table["length_m"][1] == pytest.approx(mean_m, abs=5)
    assert north_m + 20 < mean_m < south_m - 20
    assert table["time_s"][1] == pytest.approx(200, rel=0.05)
    assert table.loc[[0, 3], ["time_s", "length_m"]].eq(0).all(axis=None)


def test_a_pairs_figures_do_not_depend_on_the_other_points(river):
    xy = np.random.default_rng(0).uniform((0, -400), (1000, 700), (70, 2))
    many, few = (river.matrix(layer(shapely.points(each))).cells for each in (xy, xy[-5:]))
    assert many["length_m"][-5:, -5:] == pytest.approx(few["length_m"], abs=0.2)
    assert many["time_s"] == pytest.approx(many["length_m"] / 10, abs=0.1)


def test_a_polygon_has_the_mean_of_its_streets_and_trips_within_it(river):
    """The zone holds the middles of two blocks on one street."""
    shapes = [shapely.box(120, -10, 280, 10), shapely.Point(950, 0)]
    length_m = river.matrix(layer(shapes)).cells["length_m"]
    of_points = river.matrix(points(a=(150, 0), b=(250, 0), c=(950, 0))).cells["length_m"]
    assert length_m[0, 1] == pytest.approx(of_points[:2, 2].mean(), abs=0.2)
    assert length_m[0, 0] == pytest.approx((of_points[0, 1] + of_points[1, 0]) / 2, abs=0.2)


def test_pairs_that_a_scenario_cuts_off_are_empty_and_reported(river):
    shapes = [shapely.Point(500, -200), shapely.Point(500, 500), shapely.box(420, -50, 580, 350)]
    zones = layer(shapes, zone=["south", "north", "both"])
    before, after = river.matrix(zones), river.matrix(zones, scenario=BRIDGE)
    assert (before.pairs_without_route, after.pairs_without_route) == (0, 2)
    assert np.argwhere(np.isnan(after.cells["time_s"])).tolist() == [[0, 1], [1, 0]]
    assert "from south to north" in findings_of(after)["No route"].value
    assert findings_of(after)["No route from part of a zone"].value.startswith("5 pairs")
    assert (after.cells["observed_trips"] == before.cells["observed_trips"]).all()


def test_a_new_bridge_shortens_the_way(river):
    bridge = layer([shapely.LineString([(900, 0), (900, 300)])], change=["new_road"], value=[""])
    zones = points(south=(900, -50), north=(900, 350))
    assert river.matrix(zones).cells["length_m"][0, 1] > 2100
    assert river.matrix(zones, scenario=bridge).cells["length_m"][0, 1] == pytest.approx(
        400, abs=10
    )


def test_zones_off_the_network_and_repeated_ids_are_reported(river):
    shapes = [*shapely.points([(150, 0), (9000, 0), (250, 0), (950, 0)]), None]
    answer = river.matrix(layer(np.array(shapes), zone=["a", "far", "a", "b", "nowhere"]))
    assert answer.ids == ["a", "far", "b", "nowhere"]
    assert answer.pairs_without_route == 12
    assert "far, nowhere" in findings_of(answer)["Off the network"].value
    assert findings_of(answer)["Zones with several features"].needs_attention
    with pytest.raises(InputError, match="No zone is within"):
        river.matrix(points(far=(9000, 0)))


def test_a_point_on_a_road_that_cannot_be_reached_is_reported_as_moved(river):
    zones = points(island=(1500, -200), mid_block=(50, -50), street=(150, 0))
    assert findings_of(river.matrix(zones))["Moved to a street"].value.startswith("1 (island)")


def test_too_many_zones_are_refused(river, monkeypatch):
    monkeypatch.setattr(matrix, "MAX_ZONES", 1)
    with pytest.raises(InputError, match="has 2 zones"):
        river.matrix(points(a=(0, 0), b=(100, 0)))


def test_a_study_of_roads_alone_has_lengths_and_says_that_it_has_no_times(option_town):
    answer = option_town.roads_only.matrix(option_town.folder / "zones.gpkg")
    assert answer.layer["time_s"].isna().all()
    assert answer.layer["length_m"][1] >= 1400
    assert any("time_s is empty" in note for note in answer.notes)


def test_a_point_counts_the_periods_trips_that_end_nearest_to_it(river):
    zones = points(west=(50, -100), east=(900, -100), north=(500, 700))
    assert river.matrix(zones).layer["observed_trips"].tolist() == [0, 20] + [0] * 7
    assert river.matrix(zones, period="7-10").cells["observed_trips"][0, 1] == 10
    assert river.matrix(zones, zone_radius_m=1).cells["observed_trips"][0, 1] == 20  # Sites.
    assert river.matrix(zones, zone_radius_m=50).cells["observed_trips"][0, 1] == 0


def test_the_smallest_of_overlapping_zones_takes_a_trip_and_a_finding_says_so(river):
    boxes = [(-50, -50, 50, 50), (-90, -90, 90, 90), (900, -50, 1100, 50)]
    zones = layer([shapely.box(*each) for each in boxes])
    answer = river.matrix(zones)
    assert answer.cells["observed_trips"][:, 2].tolist() == [20, 0, 0]
    assert findings_of(answer)["Zones that overlap"].value.startswith("20 observed trips")
    assert "Zones that overlap" not in findings_of(river.matrix(zones[1:]))


def test_with_no_file_the_command_line_prints_the_first_pairs(river, tmp_path, capsys):
    zones = tmp_path / "zones.gpkg"
    layer(shapely.points([(x, 0) for x in range(50, 950, 75)])).to_file(zones)
    assert main(["matrix", str(river.folder), str(zones)]) == 0
    printed = capsys.readouterr().out
    time_s, length_m = river.matrix(zones).layer.loc[1, ["time_s", "length_m"]]
    assert f" 1 2 {time_s:.1f} {length_m:.1f} 0 " in " ".join(printed.split())
    assert "first 100 of 144 pairs" in printed


def test_observed_trips_equal_a_count_from_the_matched_layer(trained_study):
    matched = trained_study.layer("matched").sort_values(["trip", "part"])
    west, south, east, north = matched.total_bounds
    xs, ys = np.linspace(west - 1e-3, east, 4), np.linspace(south - 1e-3, north + 1e-3, 3)
    boxes = [shapely.box(xs[x], ys[y], xs[x + 1], ys[y + 1]) for x, y in np.ndindex(2, 2)]
    expected = np.zeros((4, 4), int)
    morning = matched["trip"][matched["departure"].dt.hour.between(7, 9)]
    for _, parts in matched[matched["trip"].isin(morning)].groupby("trip").geometry:
        starts_in = shapely.intersects_xy(boxes, *parts.iloc[0].coords[0])
        expected += np.outer(starts_in, shapely.intersects_xy(boxes, *parts.iloc[-1].coords[-1]))
    answer = trained_study.matrix(gpd.GeoDataFrame(geometry=boxes, crs=4326), period="7-10")
    assert 0 < expected.sum() < morning.nunique()
    assert answer.cells["observed_trips"].tolist() == expected.tolist()


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".gpkg"])
def test_a_table_holds_what_the_answer_does(river, tmp_path, suffix):
    zones = points(**{"007": (150, 0), "Sé": (950, 0), "far": (9000, 0)})
    path = tmp_path / f"matrix{suffix}"
    answer = river.matrix(zones, output=path)
    read = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".gpkg": gpd.read_file}[suffix]
    pd.testing.assert_frame_equal(read(path), answer.layer, check_dtype=False)


@pytest.mark.parametrize(
    ("ids", "lookups"),
    [
        (["30", "10"], {"zone": [30, 10]}),
        (["007", "7"], {"zone": [1, 2], "zone_id": [b"007", b"7"]}),
        (["Sé", "0"], {"zone": [1, 2], "zone_id": ["Sé".encode(), b"0"]}),
    ],
)
def test_omx_has_the_standards_layout_and_keeps_every_id(river, tmp_path, ids, lookups):
    path = tmp_path / "matriz é.omx"
    answer = river.matrix(layer(shapely.points([(0, 0), (950, 0)]), zone=ids), output=path)
    with path.open("rb") as stream, h5py.File(stream) as file:
        assert (file.attrs["OMX_VERSION"], file.attrs["SHAPE"].tolist()) == (b"0.2", [2, 2])
        assert {name: each[:].tolist() for name, each in file["lookup"].items()} == lookups
        assert set(file["data"]) == {"time_s", "length_m", "observed_trips"}
        for name, cells in file["data"].items():
            assert cells.chunks is not None
            assert cells[:].ravel() == pytest.approx(answer.layer[name].to_numpy())
    assert any("zone_id" in note for note in answer.notes) == ("zone_id" in lookups)
    with pytest.raises(InputError, match="exists already"):
        river.matrix("no such zones", omx=path)
