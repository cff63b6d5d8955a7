import numpy as np
import pytest
import shapely

from route_predictor_plugin.engine.core.errors import InputError, QuestionError
from route_predictor_plugin.engine.core.progress import silent
from route_predictor_plugin.engine.gps.shifts import MAP_GRIDS, unshifted
from route_predictor_plugin.engine.jobs.matching import inspect
from route_predictor_plugin.engine.roads.projection import to_degrees, to_metres
from route_predictor_plugin.settings import MatchSettings
from tests.engine.matching.towns import CENTRE, gps_table, grid_streets, road_layer

ROADS = road_layer(grid_streets(5, 200))
WAYS = [[(0, a), (b, a), (b, 1000)] for a in (0, 200, 600) for b in (400, 800, 1000)]
POSITION = ["longitude", "latitude"]


def shifted(ways, east_m, north_m, **driving):
    return gps_table([np.add(way, (east_m, north_m)) for way in ways], **driving)


def found(gps, roads=ROADS, **settings):
    findings = inspect(roads, gps, MatchSettings(**settings), silent).findings
    return {each.item: each for each in findings if each.source == "GPS"}


def question(gps, roads=ROADS):
    with pytest.raises(QuestionError) as asked:
        found(gps, roads)
    return asked.value


@pytest.mark.parametrize(
    ("shift", "words"),
    [
        ((430, -175), "430 m east and 175 m south"),
        ((-30, 25), "30 m west and 25 m north"),
        ((0, 90), "0 m east and 90 m north"),
    ],
)
def test_a_shift_is_named_and_each_answer_works(shift, words):
    gps = shifted(WAYS, *shift)
    asked = question(gps)
    assert words in str(asked)
    undo, *_, leave = asked.answers.values()
    assert found(gps, **undo)["Distance from roads"].value == "Usually 1 m"
    assert not found(gps, **undo)["Shift"].needs_attention
    assert found(gps, **leave)["Shift"].needs_attention


def test_where_a_grid_repeats_the_shifts_that_fit_are_all_offered():
    asked = question(shifted(WAYS, 2030, 2040), road_layer(grid_streets(25, 200)))
    assert [each["gps_shift"] for each in asked.answers.values()][:2] == ["30,40", "30,-160"]


@pytest.mark.parametrize(
    "gps",
    [
        shifted(WAYS, 0, 0, noise_m=25),
        shifted([[(0, 0), (200, 0), (200, 200)]], 60, 60),
        gps_table([*WAYS, *([(0, y), (0, 0), (-3000, y)] for y in range(200, 1001, 200))]),
    ],
    ids=["noisy", "tiny", "mostly off the map"],
)
def test_no_shift_is_claimed_without_evidence(gps):
    assert "Distance from roads" in found(gps)


def test_a_straight_track_beside_a_straight_road_is_no_shift():
    gps = gps_table([[(0, 300), (5000, 300)]])
    assert found(gps, road_layer([[(-900, 0), (6000, 0)]]))["Distance from roads"].needs_attention


def test_chinas_grids_agree_with_their_published_values():
    tiananmen = np.array([[116.404, 39.915]])
    assert MAP_GRIDS["gcj-02"](tiananmen)[0] == pytest.approx([116.410244, 39.916404], abs=1e-6)
    assert unshifted(np.array([[116.410369, 39.921337]]), "bd-09") == pytest.approx(
        unshifted(tiananmen, "gcj-02"), abs=1e-6
    )


@pytest.mark.parametrize("grid", MAP_GRIDS)
def test_chinas_grids_are_recognised(grid):
    def in_beijing(lonlat):
        return to_degrees((116.4, 39.9), to_metres(CENTRE, lonlat))

    roads = ROADS.set_geometry(shapely.transform(ROADS.geometry.values, in_beijing), crs=4326)
    gps = gps_table(WAYS)
    gps[POSITION] = MAP_GRIDS[grid](in_beijing(gps[POSITION].to_numpy()))
    undo = next(iter(question(gps, roads).answers.values()))
    assert undo == {"gps_shift": grid}
    assert found(gps, roads, **undo)["Distance from roads"].value == "Usually 1 m"


@pytest.mark.parametrize("value", ["east", "1", "1,2,3", "nan,0", "1e9,0"])
def test_a_shift_that_is_none_is_refused(value):
    with pytest.raises(InputError, match="gps_shift cannot be"):
        found(gps_table(WAYS[:1]), gps_shift=value)
