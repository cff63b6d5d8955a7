import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.analysis.scenario.counts import fit_counts, read_counts
from route_predictor_plugin.engine.core.errors import QuestionError
from route_predictor_plugin.engine.core.serialising import to_plain
from route_predictor_plugin.settings import CountSettings
from tests.engine.matching.towns import network_of
from tests.engine.studies import place, routes_of, study_of

#: The sample's flows. Each is a power of two, so a sum tells which roads are in it.
EAST, WEST, NORTH, SOUTH, DUAL_EAST, DUAL_WEST, ONE_WAY_SOUTH = FLOW = 2.0 ** np.arange(7)
STREET, SIDE_STREET, DUAL, ONE_WAY = (300, 4), (1003, 300), (300, 1002), (2000, 500)


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    two_way = [[(0, 0), (1000, 0)], [(1000, 0), (1000, 600)]]
    one_way = [[(0, 1000), (900, 1000)], [(900, 1020), (0, 1020)], [(2000, 900), (2000, 0)]]
    network = network_of(two_way, one_way)
    routes = routes_of(network, [[0, 2, 3]])
    return study_of(tmp_path_factory.mktemp("counts"), network, routes).contents


def layer(*shapes, **fields):
    """Each shape is an (x, y), or a list of them."""
    geometry = [
        shapely.LineString([place(*xy) for xy in shape])
        if isinstance(shape, list)
        else shapely.Point(place(*shape))
        for shape in shapes
    ]
    return gpd.GeoDataFrame(fields, index=range(len(shapes)), geometry=geometry, crs=4326)


def fitted(contents, source, **settings):
    return fit_counts(read_counts(contents, source, CountSettings(**settings)), FLOW)


def sample_at(fit):
    return [site.modelled and round(site.modelled / fit.factor, 6) for site in fit.sites]


def test_the_factor_and_the_fit_are_those_worked_by_hand(contents):
    fit = fitted(contents, layer(STREET, SIDE_STREET, ONE_WAY, vph=[60, 90, 640]))
    assert (fit.factor, fit.unit) == (pytest.approx(790 / 79), "vehicles an hour")
    first = fit.sites[0]
    assert (first.modelled, first.geh) == pytest.approx((30, 20**0.5))
    assert first.modelled_left_out == pytest.approx(3 * 730 / 76)
    assert first.geh_left_out == pytest.approx(4.680, abs=1e-3)
    assert fit.sites[2].modelled_left_out == pytest.approx(64 * 150 / 15)
    assert fit.median_error == pytest.approx(12 * 700 / 67 / 90 - 1)


@pytest.mark.parametrize(
    ("field", "settings", "unit", "hourly"),
    [
        ("AADT_2023", {}, "vehicles a day", 0.1),
        ("DTV Kfz", {}, "vehicles a day", 0.1),
        ("Vol12h", {}, "vehicles in 12 hours", 1 / 12),
        ("count", {"count_hours": 24}, "vehicles a day", 0.1),
        ("count", {}, "vehicles in the counted period", 1),
    ],
)
def test_geh_is_of_hourly_flows(contents, field, settings, unit, hourly):
    fit = fitted(contents, layer(STREET, SIDE_STREET, **{field: [60, 90]}), **settings)
    assert fit.unit == unit
    assert fit.sites[0].geh == pytest.approx((20 * hourly) ** 0.5)


@pytest.mark.parametrize(
    ("shape", "direction", "expected"),
    [
        (STREET, None, EAST + WEST),
        (STREET, "Two-way", EAST + WEST),
        (STREET, "EB/WB", EAST + WEST),
        (STREET, "Westbound", WEST),
        (STREET, "NE", EAST),
        (SIDE_STREET, "sb", SOUTH),
        (DUAL, None, DUAL_EAST + DUAL_WEST),
        (DUAL, "W", DUAL_WEST),
        (DUAL, "one", DUAL_EAST),
        (ONE_WAY, "both", ONE_WAY_SOUTH),
        ([(600, 5), (200, 5)], None, EAST + WEST),
        ([(600, 5), (200, 5)], "forward", WEST),
        ([(600, 5), (200, 5)], "backward", EAST),
        ([(980, -15), (980, 15)], None, EAST + WEST),  # A stroke, 20 m from the side street.
        ([(0, 1008), (900, 1008)], None, DUAL_EAST + DUAL_WEST),
        ((1000, 0), "N", NORTH),
    ],
)
def test_a_site_counts_the_traffic_that_its_shape_and_direction_say(
    contents, shape, direction, expected
):
    fit = fitted(contents, layer(shape, aadt=100, direction=direction).to_crs(25832))
    assert sample_at(fit) == [expected]


def test_sites_that_face_each_other_each_count_their_own_side(contents):
    shapes = DUAL, (330, 1019), [(0, 0), (1000, 0)], [(1000, 0), (0, 0)]
    counts = layer(*shapes, aadt=100)
    fit = fitted(contents, counts)
    assert sample_at(fit) == [DUAL_EAST, DUAL_WEST, EAST, WEST]
    assert fit.sites[1].reading == "The westbound side of a dual carriageway"
    assert fit.sites[2].modelled_left_out == pytest.approx(EAST * 200 / (DUAL_EAST + DUAL_WEST))
    assert sample_at(fitted(contents, counts, count_direction="both")) == [48, 48, 3, 3]


def test_an_unknown_direction_is_asked_about_unless_it_has_an_opposite(contents):
    pair = fitted(contents, layer(STREET, STREET, aadt=100, dir=["inbound", "outbound"]))
    assert sample_at(pair) == [(EAST + WEST) / 2] * 2
    alone = layer(STREET, aadt=100, dir="oba")
    with pytest.raises(QuestionError, match="count_direction") as question:
        fitted(contents, alone)
    answered = [
        sample_at(fitted(contents, alone, **each)) for each in question.value.answers.values()
    ]
    assert answered == [[EAST + WEST], [(EAST + WEST) / 2]]


def test_a_field_for_each_direction_gives_a_count_for_each(contents):
    fields = {"NB_VOL": [None, 5], "SB_VOL": [None, 6], "EB_VOL": [7, None], "WB_VOL": [8, None]}
    fit = fitted(contents, layer(STREET, SIDE_STREET, **fields))
    assert sample_at(fit) == [EAST, WEST, NORTH, SOUTH]
    assert [site.row for site in fit.sites] == [1, 1, 2, 2]


def test_every_row_of_a_table_that_is_left_out_says_why(contents, tmp_path):
    places = [STREET, STREET, SIDE_STREET, DUAL, (500, 400), ONE_WAY, STREET]
    rows = pd.DataFrame([place(*xy) for xy in places], columns=["Longitude", "Latitude"]).assign(
        Site=list("abcdefg"),
        Year=[2023, 2019, *[2023] * 5],
        AADT=["12,500", "900", "0", "n/a", "70", "80", "90"],
        Dir=["", "", "", "", "", "N", ""],
    )
    rows.loc[6, "Latitude"] = None
    rows.to_csv(tmp_path / "counts.csv", index=False)
    fit = fitted(contents, tmp_path / "counts.csv")
    assert (fit.factor, fit.sites_used, fit.share_good) == (12_500 / 3, 1, None)
    words = ["Both", "later count", "0 or less", "no number", "50 m", "direction", "no position"]
    assert all(word in site.reading for word, site in zip(words, fit.sites, strict=True))
    assert sum(finding.needs_attention for finding in fit.findings) == 6
    assert to_plain(fit)["sites"][6]["place"] is None


def test_several_fields_of_counts_are_asked_about(contents):
    counts = layer(STREET, AADT_2019=30, AADT_2023=60, AADT_YEAR=2023)
    with pytest.raises(QuestionError, match="count_field") as question:
        fitted(contents, counts)
    answers = question.value.answers.values()
    assert [fitted(contents, counts, **answer).factor for answer in answers] == [10, 20]


def test_counts_that_cannot_scale_the_trips_are_refused(contents):
    with pytest.raises(InputError, match="no street of the study fits it"):
        fitted(contents, layer((9000, 9000), aadt=5))
    counts = read_counts(contents, layer(STREET, aadt=5), CountSettings())
    with pytest.raises(InputError, match="None of the trips passes a count"):
        fit_counts(counts, FLOW * (FLOW > WEST))


def test_a_count_about_as_near_to_a_motorway_as_to_its_slip_road_is_the_motorways(tmp_path):
    one_way = [[(0, 0), (1000, 0)], [(0, 26), (1000, 26)]]
    network = network_of([], one_way, ["motorway", "motorway_link"])
    contents = study_of(tmp_path, network, routes_of(network, [[1]])).contents
    counts = read_counts(contents, layer((500, 66), (500, 27), (500, 90), vph=9), CountSettings())
    ids = network.table["id"]
    assert counts.street == [f"Motorway (id {ids[0]})", f"Motorway slip road (id {ids[1]})", ""]
    assert counts.sites.has_rival.tolist() == [True, False, False]
