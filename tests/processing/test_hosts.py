"""The algorithms in each place that runs them: the toolbox, a model and `qgis_process`."""

import json
import os
import subprocess
from pathlib import Path

import processing
import pyogrio
import pytest
from qgis.core import (
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelOutput,
)
from qgis.core import QgsProcessingModelChildParameterSource as Source
from staging import make_profile


def test_the_toolbox_runs_with_its_own_defaults_and_loads_the_results(tmp_path):
    # QGIS does not start without a DISPLAY, even off screen.
    screen = {"QT_QPA_PLATFORM": "offscreen", "DISPLAY": "unused"}
    variables = os.environ | make_profile(tmp_path) | screen
    script = Path(__file__).with_name("toolbox_user.py")
    command = ["qgis", "--nologo", "--noversioncheck", "--code", script]
    subprocess.run(command, cwd=tmp_path, env=variables, check=True, timeout=300)
    seen = json.loads((tmp_path / "seen.json").read_text(encoding="utf-8"))
    assert "fault" not in seen, seen["fault"]
    [matched] = [count for name, count in seen["features"].items() if "matched" in name.lower()]
    assert seen["features"]["Sample GPS"] > matched == pytest.approx(seen["routes"], rel=0.1)


def add_step(model, key, **parameters):
    """A parameter is a value, or the step and the name of an earlier output."""
    step = QgsProcessingModelChildAlgorithm(f"routepredictor:{key}")
    step.setChildId(key)
    for name, value in parameters.items():
        is_output = isinstance(value, tuple)
        source = Source.fromChildOutput(*value) if is_output else Source.fromStaticValue(value)
        step.addParameterSources(name, [source])
    model.addChildAlgorithm(step)


def test_a_saved_model_chains_the_main_job(tmp_path):
    model = QgsProcessingModelAlgorithm("main job")
    add_step(model, "sample", SCALE=0.25)
    add_step(model, "match", ROADS=("sample", "ROADS"), GPS=("sample", "GPS"))
    add_step(model, "train", STUDY=("match", "STUDY"), MODELS=["choice"])
    add_step(model, "predictpairs", STUDY=("train", "STUDY"), PAIRS=("match", "OUTPUT"))
    output = QgsProcessingModelOutput("routes")
    output.setChildOutputName("OUTPUT")
    model.childAlgorithm("predictpairs").setModelOutputs({"routes": output})
    model.updateDestinationParameters()
    assert model.validate() == (True, [])
    assert model.toFile(str(tmp_path / "job.model3"))
    reopened = QgsProcessingModelAlgorithm()
    assert reopened.fromFile(str(tmp_path / "job.model3"))
    [name] = [each.name() for each in reopened.destinationParameterDefinitions()]
    routes = processing.run(reopened, {name: "TEMPORARY_OUTPUT"})[name]
    assert routes.uniqueValues(routes.fields().indexOf("model")) == {"shortest", "choice"}


@pytest.fixture
def qgis_process(tmp_path):
    variables = os.environ | make_profile(tmp_path / "profile")

    def run(key, *arguments):
        command = ["qgis_process", "--json", "run", f"routepredictor:{key}", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


def test_qgis_process_predicts_into_a_relative_path(qgis_process, trained_study, driven, tmp_path):
    ends = ["--FROM={},{}".format(*driven[0][0]), "--TO={},{}".format(*driven[0][-1])]
    study = f"--STUDY={trained_study.folder}"
    done = qgis_process("predict", study, *ends, "--MODELS=br2,choice", "--OUTPUT=mes routes.shp")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["results"]["OUTPUT"] == str(tmp_path / "mes routes.shp")
    assert set(pyogrio.read_dataframe(tmp_path / "mes routes.shp")["model"]) == {"br2", "choice"}


def test_qgis_process_gives_bad_input_one_sentence(qgis_process, sample_files):
    gps = sample_files["gps"]
    done = qgis_process("match", f"--ROADS={gps}", f"--GPS={gps}", "--STUDY=study")
    assert done.returncode != 0
    assert "lines" in done.stderr + done.stdout
    assert "Traceback" not in done.stderr + done.stdout
