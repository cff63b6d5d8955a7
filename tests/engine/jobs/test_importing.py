import pandas as pd
import pyarrow.parquet as pq
import pytest

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.writing.outputs import EXTENSIONS
from tests.engine.inputs import START, START_S, road_layer

#: Two-way streets stored once. "c" ends on "long", and so cuts it in two.
ROADS = road_layer(
    [(0, 0), (100, 0)],
    [(100, 0), (200, 0), (300, 0)],
    [(200, 100), (200, 0)],
    [(400, 0), (300, 0)],
    road_id=["a", "long", "c", "007"],
    highway=["primary", "busway", "primary", "primary"],
)


def imported(tmp_path, routes, **columns):
    table = routes if not isinstance(routes, list) else pd.DataFrame({"roads": routes, **columns})
    return Study.import_routes(ROADS, table, tmp_path / "study").contents


def found(contents, item):
    [finding] = [each for each in contents.findings if (each.source, each.item) == ("Routes", item)]
    return finding


def driven(contents):
    """Each route's road ids, once it is seen to be connected."""
    network, roads = contents.network, contents.matched.roads
    routes = [roads.row(row) for row in range(roads.rows)]
    assert all((network.head[route[:-1]] == network.tail[route[1:]]).all() for route in routes)
    return [" ".join(network.table["id"].iloc[route]) for route in routes]


def test_directions_and_pieces_follow_from_how_the_roads_connect(tmp_path):
    routes = ["a long 007", "007 long a", "a long c", "a long", "long 007", "a a long long c"]
    assert driven(imported(tmp_path, routes)) == [
        "a long long 007",
        "007 long long a",
        "a long c",
        "a long long",
        "long long 007",
        "a long c",
    ]


@pytest.mark.parametrize(
    "cell", ['["c", "long", "007"]', "c,long,007", "c; long; 007;", "c|long|007"]
)
def test_a_list_may_be_text_in_a_csv(tmp_path, cell):
    pd.DataFrame({"Trip": ["01"], "Roads": [cell]}).to_csv(tmp_path / "r.csv", index=False)
    contents = imported(tmp_path, tmp_path / "r.csv")
    assert (driven(contents), contents.matched.table["trip"][0]) == (["c long 007"], "01")


def test_bad_routes_are_dropped_and_counted(tmp_path):
    contents = imported(tmp_path, [["a", "long"], ["a", "x"], ["a", "007"], [], None])
    assert contents.facts["counts"]["routes"] == {
        "read": 5,
        "used": 1,
        "with no roads": 2,
        "with an unknown road id": 1,
        "whose roads do not connect": 1,
    }


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"roads": ["a x"]}, "lacks, such as 'x'.*road_id"),
        ({"roads": ["a 007"]}, "roads that connect"),
        ({"way": ["a long"]}, "no list of road ids"),
        ({"roads": ["a long"], "split": ["later"]}, "'split' holds 'later'"),
    ],
)
def test_routes_that_cannot_be_used_leave_no_study(tmp_path, columns, cause):
    with pytest.raises(InputError, match=cause):
        imported(tmp_path, pd.DataFrame(columns))
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(
    "departure", [START, START_S, 45488.354167, "15/07/2024 08:30", "2024-07-15T07:30:00Z"]
)
def test_driver_departure_and_split_are_kept(tmp_path, departure):
    table = imported(
        tmp_path, ["a long"], driver=[7], departure=departure, split="Val"
    ).matched.table
    assert table.loc[0, ["driver", "departure", "split"]].tolist() == ["7", START, "validation"]


def test_routes_with_no_split_get_one(tmp_path):
    shares = (
        imported(tmp_path, ["a long c"] * 500).matched.table["split"].value_counts(normalize=True)
    )
    assert shares.to_dict() == pytest.approx(
        {"train": 0.7, "validation": 0.1, "test": 0.2}, abs=0.06
    )


def test_portos_benchmark_is_kept_as_given(real_data, tmp_path):
    roads, routes = (real_data / "porto" / f"benchmark_{n}.parquet" for n in ("roads", "routes"))
    contents = Study.import_routes(roads, routes, tmp_path / "study").contents
    given = pq.read_table(routes)["roads"].combine_chunks().flatten().to_pylist()
    assert contents.network.roads == 11_172
    assert contents.network.table["id"].astype(int)[contents.matched.roads.values].tolist() == given


def test_ids_of_trips_and_drivers_are_read_as_those_of_gps_are(tmp_path):
    names = {"trip": ["7.0", "007"], "driver": ["Ana\xa0Sá", "Ana Sá"]}
    contents = imported(tmp_path, ["a long"] * 2, **names)
    assert (contents.matched.table["trip"].tolist(), contents.drivers) == (["7", "007"], ["Ana Sá"])


def test_trip_numbers_that_restart_each_day_are_separate_trips(tmp_path):
    days = pd.date_range("2024-07-01 08:00", periods=10).repeat(20)
    routes = pd.DataFrame({"roads": "a long c", "trip": list(range(20)) * 10, "departure": days})
    contents = Study.import_routes(ROADS, routes, tmp_path / "study", split="date").contents
    table = contents.matched.table
    assert table["trip"].is_unique
    assert table["trip"][::20].tolist() == ["0", *(f"0#{day}" for day in range(2, 11))]
    days_of = table["departure"].dt.day.groupby(table["split"]).agg(set).to_dict()
    assert days_of == {"train": set(range(1, 8)), "validation": {8}, "test": {9, 10}}
    assert found(contents, "Trips that reuse an id").value.startswith("180:")


@pytest.mark.parametrize(
    ("columns", "trips"),
    [
        ({}, ["7", "7", "7"]),
        ({"driver": ["Bo", "Al", "Bo"]}, ["7#2", "7", "7#2"]),
        (
            {"departure": ["2024-07-02 09:00", "2024-07-01 08:00", "2024-07-01 15:00"]},
            ["7#2", "7", "7"],
        ),
        (
            {"departure": ["2024-07-01 23:50", "2024-07-02 00:10", "2024-07-03 00:10"]},
            ["7", "7", "7#2"],
        ),
        ({"departure": pd.date_range(START, periods=3), "part": [0, 1, 0]}, ["7", "7", "7#2"]),
        ({"trip": ["7", "7", "7#2"], "driver": ["Al", "Bo", "Al"]}, ["7", "7##2", "7#2"]),
    ],
)
def test_rows_with_one_id_are_one_trip_only_with_one_driver_and_date(tmp_path, columns, trips):
    table = imported(tmp_path, ["a long"] * 3, **{"trip": "7"} | columns).matched.table
    assert table["trip"].tolist() == trips


def test_the_matched_export_is_imported_with_its_parts(tmp_path):
    departures = ["2024-07-01 21:00", "2024-07-02 02:00", "2024-07-02 09:00"]
    routes = pd.DataFrame(
        {"roads": "a long c", "trip": ["7", "7", "8"], "part": [0, 1, 0], "departure": departures}
    )
    Study.import_routes(ROADS, routes, tmp_path / "first").export("matched", tmp_path / "m.csv")
    table = imported(tmp_path, tmp_path / "m.csv").matched.table
    assert table[["trip", "part"]].to_numpy().tolist() == [["7", 0], ["7", 1], ["8", 0]]


def test_parts_are_numbered_without_those_that_were_dropped(tmp_path):
    assert imported(tmp_path, ["x", "a long"], trip=7).matched.table["part"].tolist() == [0]


def test_a_split_field_is_never_silently_preferred_or_overridden(tmp_path):
    routes = pd.DataFrame({"roads": "a long", "driver": ["Al", "Bo"], "split": "test"})
    with pytest.raises(InputError, match="the seed would do nothing"):
        Study.import_routes(ROADS, routes, tmp_path / "seed", seed=1)
    with pytest.raises(InputError, match="seed"):
        Study.import_routes(ROADS, routes, tmp_path / "seed", split="date", seed=1)
    for split, note in (("trip", "By the field 'split'"), ("driver", "not by the field 'split'")):
        study = Study.import_routes(ROADS, routes, tmp_path / split, split=split)
        assert note in found(study.contents, "Split").value


def test_the_mode_and_the_area_act_on_imported_routes(tmp_path):
    routes = pd.DataFrame({"roads": ["a long", "long a", "long 007"]})
    roads = ROADS.assign(oneway=["yes", "no", "no", "no"])
    ROADS[:1].to_crs(3763).buffer(1).to_file(tmp_path / "area.gpkg")

    def used(**settings):
        study = Study.import_routes(roads, routes, tmp_path / "study", overwrite=True, **settings)
        return len(study.contents.matched)

    assert [used(), used(mode="foot")] == [2, 3]
    assert used(mode="foot", area=tmp_path / "area.gpkg") == 2


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize(
    "road_ids", [["12", "[12, 13]", "c", "13"], ["-1#0", "A 1, north", "c", "a_b;c"]]
)
def test_the_matched_export_is_imported_in_every_format(tmp_path, extension, road_ids):
    roads, (a, long, c, last) = ROADS.assign(road_id=road_ids), road_ids
    routes = pd.DataFrame({"roads": [[a, long, last], [c, long, a]], "driver": ["@Zé", "007"]})
    routes = routes.assign(trip=["t1", "t2"], departure=START)
    first = Study.import_routes(roads, routes, tmp_path / "first")
    first.export("matched", tmp_path / f"m{extension}")
    again = Study.import_routes(roads, tmp_path / f"m{extension}", tmp_path / "again")
    assert driven(again.contents) == driven(first.contents)
    pd.testing.assert_frame_equal(again.contents.matched.table, first.contents.matched.table)


@pytest.mark.parametrize("cell", ["c_long_007", "c-long-007", "c -> long -> 007"])
def test_ids_may_be_joined_by_other_marks(tmp_path, cell):
    assert driven(imported(tmp_path, [cell])) == ["c long 007"]


def test_a_list_that_a_shapefile_cut_is_named_as_such(tmp_path):
    contents = imported(tmp_path, ["a,long", "a,long,0..."])
    assert found(contents, "Skipped routes that a shapefile cut short").value == "1"


def test_the_fields_are_reported_and_can_be_chosen(tmp_path):
    (tmp_path / "r.csv").write_text("Mai\nWeg,Fahrer,Zeit (UTC-5)\na long,Al,2024-07-15 02:30\n")
    study = Study.import_routes(ROADS, tmp_path / "r.csv", tmp_path / "plain", road_list="Weg")
    assert found(study.contents, "Driver").value.startswith("No field")
    assert found(study.contents, "Skipped rows above the table").value == "1"
    assert "Roads" in {each.source for each in study.contents.findings}
    fields = {"road_list": "Weg", "driver": "Fahrer", "departure": "Zeit"}
    study = Study.import_routes(ROADS, tmp_path / "r.csv", tmp_path / "chosen", **fields)
    assert study.contents.matched.table.loc[0, ["driver", "departure"]].tolist() == ["Al", START]


def test_an_access_field_is_refused_as_every_road_is_kept(tmp_path):
    routes = pd.DataFrame({"roads": ["a long"]})
    with pytest.raises(InputError, match="access would do nothing"):
        Study.import_routes(ROADS.assign(is_public="yes"), routes, tmp_path, access="is_public")
