import h5py
import processing
import pytest

from tests.engine.options import place


def test_a_matrix_is_a_table_and_an_open_matrix(option_town, tmp_path):
    given = {
        "STUDY": str(option_town.trained.folder),
        "ZONES": str(option_town.folder / "zones.gpkg"),
        "OMX": str(tmp_path / "matrix.omx"),
    }
    results = processing.run("routepredictor:matrix", given | {"OUTPUT": "TEMPORARY_OUTPUT"})
    lengths_m = [each["length_m"] for each in results["OUTPUT"].getFeatures()]
    assert (results["ZONE_COUNT"], len(lengths_m)) == (2, 4)
    with h5py.File(results["OMX"]) as file:
        assert file["data/length_m"][:].ravel() == pytest.approx(lengths_m)


def test_a_catchment_is_areas_and_streets(option_town):
    given = {"STUDY": str(option_town.trained.folder), "FROM": "{},{}".format(*place(100, 0))}
    outputs = dict.fromkeys(("OUTPUT", "ROADS"), "TEMPORARY_OUTPUT")
    results = processing.run("routepredictor:catchment", given | outputs | {"MINUTES": "0.5,1"})
    large, small = results["OUTPUT"].getFeatures()
    assert large.geometry().contains(small.geometry())
    length_m = sum(each["length_m"] for each in results["ROADS"].getFeatures())
    assert length_m == pytest.approx(1000 * large["street_km"], abs=2)
