import json

import geopandas as gpd
import pytest

from route_predictor_plugin.engine.cli import main


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main([str(each) for each in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def ends(trained_study):
    trip = trained_study.predict_trip(trained_study.summary().test_trips[0])
    return ["--from={},{}".format(*trip.origin), "--to={},{}".format(*trip.destination)]


def test_evaluate_prints_every_models_scores_as_json(run, trained_study):
    status, out, _ = run("evaluate", trained_study.folder, "--json")
    models = json.loads(out, parse_constant=pytest.fail)["models"]
    assert (status, list(models)) == (
        0,
        ["shortest", "choice", "br2", "neuromlr", "neuromlr-greedy"],
    )
    assert models["br2"]["f1"] == trained_study.evaluate().models["br2"].f1


def test_predict_writes_layers_and_never_overwrites_unasked(run, trained_study, ends, tmp_path):
    file = tmp_path / "routes.gpkg"
    command = ["predict", trained_study.folder, *ends, "--at", "2024-03-05T08:00", "-o", file]
    assert run(*command, "--road-use", file, "--alternatives", file)[0] == 0
    assert set(gpd.list_layers(file)["name"]) == {"routes", "road_use", "alternatives"}
    before = file.read_bytes()
    status, _, error = run(*command)
    assert (status, "--overwrite" in error, file.read_bytes()) == (2, True, before)
    assert run(*command, "--overwrite", "--models", "br2")[0] == 0
    assert list(gpd.read_file(file, layer="routes")["model"]) == ["br2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "nowhere"], "There is no study"),
        (["train", "STUDY", "--device", "tpu"], "not a choice for device"),
        (["predict", "STUDY", "--from=1;2", "--to=3,4"], "not a place"),
        (["predict", "STUDY", "--from=1,2"], "add --to=LON,LAT"),
        (["predict", "STUDY", "--from=1,2", "--to=3,4"], "from every road"),
        (["export", "STUDY", "costs", "-o", "costs.gpkg"], "train it first"),
        (["match", "roads.gpkg"], "required"),
    ],
)
def test_bad_input_exits_with_2_and_one_sentence(run, matched_study, arguments, message):
    status, out, error = run(
        *(matched_study.folder if each == "STUDY" else each for each in arguments)
    )
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error


@pytest.mark.slow
def test_the_models_reach_their_accuracy_on_portos_benchmark(run, real_data, tmp_path):
    files = (real_data / "porto" / f"benchmark_{name}.parquet" for name in ("roads", "routes"))
    assert run("import-routes", *files, "-o", tmp_path)[0] == run("train", tmp_path)[0] == 0
    models = json.loads(run("evaluate", tmp_path, "--json")[1])["models"]
    assert models["shortest"]["f1"] == pytest.approx(0.630, abs=0.001)
    for name, least in {
        "br2": 0.635,
        "neuromlr": 0.73,
        "neuromlr-greedy": 0.66,
        "choice": 0.785,
    }.items():
        assert models[name]["f1"] >= least
