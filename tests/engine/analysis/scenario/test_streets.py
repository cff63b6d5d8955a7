import pytest

from route_predictor_plugin.engine import Study
from tests.engine.analysis.scenario.changes import changes, street_town
from tests.engine.analysis.test_flows import pairs_of
from tests.engine.studies import place


def closed_high_street(folder, has_names):
    """100 trips go east and 40 west."""
    study = Study.import_roads(street_town(has_names=has_names), folder / "study")
    west, east = place(-100, 0), place(900, 0)
    pairs = pairs_of((west, east, 100), (east, west, 40))
    return study.scenario(changes(("close", "", [(500, 0)])), pairs=pairs).options[0]


def test_a_named_street_is_one_row_with_both_sides_of_one_section(tmp_path):
    option = closed_high_street(tmp_path, has_names=True)
    [gain], [loss] = option.gains, option.losses
    assert (gain.name, loss.name) == ("Mill Lane", "High Street")
    assert (gain.after, loss.before + gain.before) == pytest.approx((140, 140), rel=0.01)
    assert loss.length_m == pytest.approx(800, abs=1)
    assert loss.extent == pytest.approx((*place(0, 0), *place(800, 0)), abs=1e-5)


def test_unnamed_roads_that_continue_one_another_are_one_row_with_a_label(tmp_path):
    option = closed_high_street(tmp_path, has_names=False)
    [loss] = option.losses
    assert loss.name.startswith("Closed primary road (id ")
    assert loss.length_m == pytest.approx(800, abs=1)
    longest = max(option.gains, key=lambda each: each.length_m)
    assert (longest.after, longest.length_m) == pytest.approx((140, 620), rel=0.01)
    assert longest.name.startswith("Residential road 200 m north")
