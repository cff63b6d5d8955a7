import json

import pytest
import shapely

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.analysis.changes.scenario import apply_changes
from tests.engine.analysis.changes.drawing import changes, shortest

STREET = [(0, 100), (100, 100)]
EVERY_KIND = changes(
    ("close", shapely.Point(350, 400)),
    ("one_way", STREET),
    ("ban_turn", [(250, 200), (300, 200), (300, 250)]),
    ("speed", shapely.box(190, -10, 410, 10), "30"),
    ("new_road", [(0, 300), (100, 400)], "primary"),
)


def understood(study, source):
    return [(each.change, each.roads, each.problem) for each in study.check_changes(source)]


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson", "a.parquet", "a.csv"])
def test_every_format_and_crs_gives_the_same_changes(grid, tmp_path, name):
    expected, path = understood(grid, EVERY_KIND), tmp_path / name
    assert all(roads and not problem for _, roads, problem in expected)
    if name == "a.csv":
        EVERY_KIND.to_csv(path, index=False, sep=";")
    elif name == "a.parquet":
        EVERY_KIND.to_crs(3857).to_parquet(path)
    else:
        EVERY_KIND.to_crs(25832).to_file(path)
    assert understood(grid, path) == expected


def test_a_file_with_a_layer_for_each_kind_of_geometry_is_one_scenario(grid, tmp_path):
    path = tmp_path / "mixed.gpkg"
    layers = {"points": [0], "lines": [1, 2, 4], "areas": [3], "none": []}
    for name, rows in layers.items():
        EVERY_KIND.iloc[rows].to_file(path, layer=name)
    EVERY_KIND[1:3][["geometry"]].assign(change=1.5).to_file(path, layer="result")
    expected = understood(grid, EVERY_KIND.iloc[[0, 1, 2, 4, 3]])
    assert understood(grid, path) == expected
    notes = " ".join(apply_changes(grid.contents, path).notes)
    assert "row 1 in 'points', rows 2 to 4 in 'lines', row 5 in 'areas'" in notes
    assert "'change': none, result." in notes

    changes(("widen", shapely.box(0, 0, 9, 9))).to_file(path, layer="areas")
    with pytest.raises(InputError, match=r"Row 5 of the scenario: .* row 5 in 'areas'"):
        apply_changes(grid.contents, path)
    EVERY_KIND[1:2].to_file(path, layer="option b")
    with pytest.raises(InputError, match=r"'lines' and 'option b' .* may be two options"):
        grid.check_changes(path)


def test_several_layers_with_no_change_field_are_not_all_closed(grid, tmp_path):
    for name, row in {"counts": 0, "roads": 1}.items():
        EVERY_KIND[["geometry"]].iloc[[row]].to_file(tmp_path / "city.gpkg", layer=name)
    with pytest.raises(InputError, match="holds 2 layers"):
        grid.check_changes(tmp_path / "city.gpkg")


def test_a_csv_file_that_needs_a_setting_is_given_a_remedy_that_exists(grid, tmp_path):
    EVERY_KIND.to_crs(25832).to_csv(tmp_path / "metres.csv")
    EVERY_KIND.assign(street="Praça").to_csv(tmp_path / "ansi.csv", encoding="cp1252")
    for name in ("metres.csv", "ansi.csv"):
        with pytest.raises(InputError, match="as a GeoPackage"):
            grid.check_changes(tmp_path / name)


def test_a_numeric_value_field_may_hold_zeros_and_decimals(grid):
    layer = EVERY_KIND[:4]
    for values in ([0, 0, 0, 30], [None, None, None, 30.0001], ["NULL", "", "0", "30.000"]):
        assert grid.check_changes(layer.assign(value=values)) == grid.check_changes(layer)


def test_a_feature_collection_is_read_in_its_own_crs(grid):
    for layer in (EVERY_KIND, EVERY_KIND.to_crs(25832)):
        assert understood(grid, json.loads(layer.to_json())) == understood(grid, EVERY_KIND)


def test_changes_are_read_as_people_type_them(grid):
    typed = EVERY_KIND.assign(
        change=["", " One-Way", "Ban turn", "SPEED", "new road"],
        value=[None, "", None, "30,0 km/h", "Primary"],
    )
    for names in ({"change": "CHANGE", "value": "Value"}, {"change": "tipo"}):
        assert grid.check_changes(typed.rename(columns=names)) == grid.check_changes(EVERY_KIND)
    assert "32 km/h" in grid.check_changes(changes(("speed", STREET, "20 mph")))[0].description


def test_a_layer_with_no_change_field_closes_what_find_roads_picks(grid):
    layer = EVERY_KIND[["geometry"]]
    closed = {road for each in grid.check_changes(layer) for road in each.roads}
    assert closed == set(grid.find_roads(layer).roads)


def test_a_ring_is_the_area_inside_it_unless_it_was_copied_from_the_roads(grid):
    area = shapely.box(50, 50, 350, 350)
    assert understood(grid, changes(("close", area.exterior))) == understood(
        grid, changes(("close", area))
    )
    [block] = grid.check_changes(changes(("close", shapely.box(100, 100, 200, 200).exterior)))
    assert len(block.roads) == 8


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (("widen", STREET), "'widen' is not a change"),
        ((None, STREET, "30"), "value '30' but no change"),
        (("close", None), "no geometry"),
        (("close", [(5000, 5000), (5100, 5000)]), "catches no road"),
        (("close", STREET, "7-9"), "takes no value"),
        (("one_way", STREET, "backward"), "takes no value"),
        (("one_way", shapely.Point(50, 100)), "needs a line"),
        (("one_way", [(50, 50), (50, 150)]), "does not run along"),
        (("one_way", [(0, 100), (100, 100), (0, 100)]), "both ways"),
        (("speed", STREET), "no speed"),
        (("speed", STREET, "slow"), "'slow' is not a speed"),
        (("speed", STREET, "0"), "from 1 to 200"),
        (("ban_turn", [(20, 100), (80, 100)]), "no junction"),
        (("ban_turn", [(50, 100), (350, 100)]), "several junctions"),
        (("new_road", [(0, 0), (-300, 0)]), "last point is over 40 m"),
        (("new_road", [(0, 0), (5, 5)]), "one place"),
        (("new_road", STREET), "It repeats Road id"),
        (("new_road", [(30, 103), (60, 103)], "residential"), "It repeats Road id"),
        (("new_road", [(0, 0), (100, 100)], "canal"), "give one of primary, residential"),
        (("new_road", shapely.box(0, 0, 50, 50)), "needs a line"),
    ],
)
def test_a_bad_feature_is_its_rows_problem_and_is_refused(grid, row, problem):
    layer = changes(("close", shapely.Point(350, 400)), (None, None), row)
    good, empty, bad = grid.check_changes(layer)
    assert (good.problem, empty.problem, len(good.lines)) == ("", "", 2)
    assert problem in bad.problem
    with pytest.raises(InputError, match=f"Row 3 of the scenario: .*{problem}"):
        shortest(grid, (50, 0), (350, 0), layer)


def test_a_scenario_with_no_changes_is_refused(grid, tmp_path):
    EVERY_KIND[:0].to_file(tmp_path / "empty.gpkg")
    for empty in (tmp_path / "empty.gpkg", {"type": "FeatureCollection", "features": []}):
        assert grid.check_changes(empty) == []
        with pytest.raises(InputError, match="has no changes"):
            shortest(grid, (50, 0), (350, 0), empty)
