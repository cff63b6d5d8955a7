import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import pytest

import route_predictor_plugin
from route_predictor_plugin.engine import Study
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


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--test-trip", "TRIP", "--at", "08:30"], "leave out either it or --at"),
        (["--test-trip", "TRIP", "--driver", "7"], "leave out either it or --driver"),
        (["--test-trip", "TRIP", "--close=-5,45.5"], "leave out either it or --close"),
        (["--test-trip", "TRIP", "--to=-5,45.5"], "leave out either it or --to"),
        (["--test-trip", "TRIP", "--overwrite"], "nothing to replace"),
        (["--test-trip", "TRIP", "--before", "a.csv"], "add --scenario or --close"),
        (["--test-trip", "TRIP", "--models", "br2", "--models", "choice"], "given twice"),
        (["--test-trip", "TRIP", "-o", "a.csv", "--road-use", "./a.csv"], "the same file"),
    ],
)
def test_an_option_that_could_not_act_is_refused(run, trained_study, options, message):
    trip = trained_study.summary().test_trips[0]
    options = [trip if each == "TRIP" else each for each in options]
    status, out, error = run("predict", trained_study.folder, *options)
    assert (status, out, message in error) == (2, "", True)


def test_a_test_trip_takes_the_models_and_the_outputs(run, trained_study, tmp_path):
    trip, file = trained_study.summary().test_trips[0], tmp_path / "use.geojson"
    options = ["--test-trip", trip, "--models", "br2", "--road-use", file, "--json"]
    answer = json.loads(run("predict", trained_study.folder, *options)[1])
    assert [route["model"] for route in answer["routes"]] == ["br2"]
    assert list(gpd.read_file(file)["road"]) == [each["road"] for each in answer["road_use"]] != []


def test_one_refused_output_leaves_the_others_unwritten(run, trained_study, ends, tmp_path):
    (tmp_path / "mine.csv").write_text("mine", encoding="utf-8")
    outputs = ["--road-use", tmp_path / "use.csv", "-o", tmp_path / "mine.csv"]
    assert run("predict", trained_study.folder, *ends, *outputs)[0] == 2
    assert [file.name for file in tmp_path.iterdir()] == ["mine.csv"]


def test_a_study_is_replaced_only_with_overwrite(run, option_town, tmp_path):
    study = shutil.copytree(option_town.trained.folder, tmp_path / "study")
    files = option_town.folder / "roads.gpkg", option_town.folder / "routes.csv"
    status, _, error = run("import-routes", *files, "-o", study)
    assert (status, "add --overwrite" in error) == (2, True)
    assert "choice" in Study(study).summary().models
    assert run("import-routes", *files, "-o", study, "--overwrite")[0] == 0
    assert Study(study).summary().models == ["shortest"]


def start(*arguments, **variables):
    code = "import sys; from route_predictor_plugin.engine.cli import main; sys.exit(main())"
    root = str(Path(route_predictor_plugin.__file__).parents[1])
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONIOENCODING"}
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=inherited | {"PYTHONPATH": root} | variables,
    )


@pytest.mark.parametrize(
    ("variables", "spelling"),
    [
        ({"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}, "BR²".encode()),
        ({"PYTHONIOENCODING": "cp1251"}, rb"BR\xb2"),
    ],
)
def test_redirected_output_survives_a_narrow_code_page(option_town, variables, spelling):
    process = start("evaluate", option_town.trained.folder, **variables)
    out, error = process.communicate()
    assert (process.returncode, error, spelling in out) == (0, b"", True)


def test_a_reader_that_leaves_early_causes_no_traceback(option_town):
    with start("evaluate", option_town.trained.folder) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
