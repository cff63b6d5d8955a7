"""Every layer has the geometry and the fields that layers.py declares."""

import geopandas as gpd
import pytest

from route_predictor_plugin import layers
from route_predictor_plugin.engine import InputError
from tests.engine.options import place

DTYPE_KINDS = {"text": "O", "integer": "i", "number": "f", "boolean": "b", "time": "M"}


def assert_as_declared(frame, layer_type):
    declared = {name: DTYPE_KINDS[kind] for name, kind in layer_type.fields.items()}
    made = {name: frame[name].dtype.kind for name in frame.columns.drop("geometry")}
    assert {name: kind for name, kind in made.items() if not name.startswith("f1_")} == declared
    assert set(frame.geom_type.dropna()) <= {layer_type.geometry}


@pytest.mark.parametrize("name", layers.STUDY_LAYERS)
def test_a_studys_layers(option_town, name):
    assert_as_declared(option_town.trained.layer(name), layers.STUDY_LAYERS[name])


def test_the_layers_of_a_table_of_pairs(option_town):
    study, folder = option_town.trained, option_town.folder
    given = {"pairs": folder / "pairs.csv", "zones": folder / "zones.gpkg"}
    assert_as_declared(study.flows(**given).layer, layers.FLOWS)
    routes = study.predict_pairs(**given).layer
    assert_as_declared(routes.drop(columns=["origin", "destination"]), layers.PAIR_ROUTES)


def test_a_predictions_layers(option_town, tmp_path):
    study, file = option_town.trained, tmp_path / "layers.gpkg"
    prediction = study.predict(place(100, 0), place(700, 800), spread=True)
    study.export_routes(prediction, file)
    for each in (layers.ROAD_USE, layers.ALTERNATIVES):
        study.export_spread(prediction, each.name, file)
    for each in (layers.ROUTES, layers.ROAD_USE, layers.ALTERNATIVES):
        assert_as_declared(gpd.read_file(file, layer=each.name), each)


def test_road_use_that_was_not_asked_for_is_not_blamed_on_training(option_town, tmp_path):
    prediction = option_town.trained.predict(place(100, 0), place(700, 800))
    with pytest.raises(InputError, match="spread=True"):
        option_town.trained.export_spread(prediction, "road_use", tmp_path / "use.gpkg")


def test_the_summary_lists_the_layers_that_can_be_made(option_town):
    study = option_town.matched
    assert set(layers.STUDY_LAYERS) - set(study.summary().layers) == {
        "unusual",
        "costs",
        "network",
        "turns",
        "closures",
    }
    with pytest.raises(InputError, match="train it first"):
        study.layer("unusual")
