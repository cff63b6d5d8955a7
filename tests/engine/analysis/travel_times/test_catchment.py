from itertools import pairwise

import geopandas as gpd
import numpy as np
import pytest
import shapely

from route_predictor_plugin.engine import InputError
from tests.engine.options import layer
from tests.engine.studies import place


def shape_of(area):
    return shapely.MultiPolygon([(rings[0], rings[1:]) for rings in area.polygons])


def covered(area, *points):
    return [shape_of(area).intersects(shapely.Point(place(*each))) for each in points]


def test_a_street_is_cut_where_the_time_runs_out(river):
    catchment = river.catchment(place(520, 0), [2 / 60, 1 / 60])
    assert [each.street_km for each in catchment.areas] == pytest.approx([0.04, 0.02], abs=2e-3)
    assert [(each["minutes"] * 60, round(each["length_m"])) for each in catchment.roads] == [
        *((1, 20), (2, 10), (2, 10))
    ]


@pytest.mark.parametrize(("direction", "ends_x"), [("from", (525, 555)), ("to", (495, 525))])
@pytest.mark.parametrize("way", [1, -1])
def test_a_one_way_street_is_reached_on_one_side_of_the_place(river, direction, ends_x, way):
    line = shapely.LineString([(400, 0), (700, 0)][::way])
    one_way = layer([line], change=["one_way"])
    catchment = river.catchment(place(525, 0), 3 / 60, direction=direction, scenario=one_way)
    reached = shapely.MultiLineString([each["line"] for each in catchment.roads])
    expected = shapely.LineString([place(525 + way * (x - 525), 0) for x in ends_x])
    assert reached.hausdorff_distance(expected) < 1e-5  # About a metre.


def test_an_area_holds_its_blocks_but_not_the_river_or_the_far_bank(river):
    large, small = river.catchment(place(850, 0), "1,5").areas
    block, water, far_bank, far_street = (750, -150), (850, 150), (850, 300), (50, -400)
    assert covered(small, block, water, far_bank, far_street) == [True, False, False, False]
    assert covered(large, block, water, far_bank, far_street) == [True, False, True, True]
    assert large.area_km2 == pytest.approx(2 * 1.1 * 0.5 + 0.1 * 0.2, rel=0.05)
    assert large.street_km == pytest.approx(2 * (5 + 4.4) + 0.3)


def test_a_note_says_when_the_roads_end_before_the_time_does(river):
    near, far = (" ".join(river.catchment(place(500, -50), each).notes) for each in (0.3, 2))
    assert "reaches the edge" in far
    assert "reaches the edge" not in near


def test_a_closed_bridge_keeps_the_far_bank_out_and_moves_a_place_on_it(river):
    bridge = layer([shapely.Point(0, 150)])
    catchment = river.catchment(place(0, 100), 5, scenario=bridge)
    assert covered(catchment.areas[0], (500, -200), (500, 500)) == [True, False]
    assert "moved 100 m" in catchment.notes[0]


@pytest.mark.parametrize("direction", ["from", "to"])
def test_times_agree_with_the_matrix_and_areas_are_valid_and_nested(
    trained_study, tmp_path, direction
):
    centre, file = (-4.9967, 45.4995), tmp_path / "catchment.gpkg"
    asked = {"direction": direction, "at": "08:30", "output": file, "roads": file}
    trained_study.catchment(centre, "1,2,3.5,30", **asked)
    areas, roads = (gpd.read_file(file, layer=name) for name in ("catchment", "catchment_roads"))
    assert areas["minutes"].tolist() == [30, 3.5, 2, 1]
    assert areas.is_valid.all()
    assert all(outer.covers(inner) for outer, inner in pairwise(areas.geometry))

    pieces = roads[roads["length_m"] > 40].sample(150, random_state=0)
    middles = shapely.line_interpolate_point(pieces.geometry.to_numpy(), 0.5, normalized=True)
    zones = gpd.GeoDataFrame(geometry=[shapely.Point(centre), *middles], crs=4326)
    cells = trained_study.matrix(zones, at="08:30").cells["time_s"]
    time_s = (cells if direction == "from" else cells.T)[0, 1:]
    lower_s = 60 * pieces["minutes"].map({1: 0, 2: 1, 3.5: 2, 30: 3.5})
    is_right = (lower_s - 1 <= time_s) & (time_s <= pieces["time_s"] + 1)
    assert is_right.all()
    assert shapely.intersects(areas.geometry[0], middles).all()


@pytest.mark.parametrize("minutes", ["0.5,1", "1 .5", "0,5; 1", "0.5 min, 1 Minute", "1,0.5,1,"])
def test_minutes_are_read_as_people_type_them(river, minutes):
    assert [each.minutes for each in river.catchment(place(0, 0), minutes).areas] == [1, 0.5]


@pytest.mark.parametrize("minutes", ["2,5 7,5", "2,5, 5, 10"])
def test_a_comma_that_may_be_a_decimal_mark_is_refused(river, minutes):
    with pytest.raises(InputError, match="may be a decimal mark"):
        river.catchment(place(0, 0), minutes)


@pytest.mark.parametrize("minutes", ["", "0", "-5", "five", "nan", "601", [np.inf], [None]])
def test_bad_minutes_are_refused(river, minutes):
    with pytest.raises(InputError, match="cannot be the minutes"):
        river.catchment(place(0, 0), minutes)


def test_a_far_place_and_a_study_without_times_are_refused(river, option_town):
    with pytest.raises(InputError, match="over 1000 m"):
        river.catchment(place(9000, 0))
    with pytest.raises(InputError, match="no travel times"):
        option_town.roads_only.catchment(place(0, 0))
