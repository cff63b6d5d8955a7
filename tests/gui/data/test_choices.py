"""What the Data page does with her choices. The jobs are recorded, not run."""

import shutil
from types import SimpleNamespace

import pytest
from qgis.core import QgsProject, QgsVectorLayer

from route_predictor_plugin.bridge.messages import EngineError
from route_predictor_plugin.gui.data import study_jobs
from route_predictor_plugin.gui.widgets import dialogs
from route_predictor_plugin.settings import MatchSettings, TrainSettings, describe

SETTINGS = {each.name: each for group in (MatchSettings, TrainSettings) for each in describe(group)}
USE_NEW_FOLDER, REPLACE = range(2)


def other_value(setting):
    if setting.name in ("models", "attributes"):
        return ["br2"]
    if setting.choices:
        return next(each for each in setting.choices if each != setting.default)
    if setting.limits:
        return setting.default + 1
    return "EPSG:3763" if setting.kind == "crs" else f"her {setting.name}"


@pytest.fixture
def desk(analyst, matched_study, tmp_path, monkeypatch):
    """At an open study, with roads and GPS chosen. She agrees to go on, and to replace."""
    seen = SimpleNamespace(jobs=[], questions=[], replacing=REPLACE, goes_on=0, errors=[])

    def engine_work(verb, arguments):
        def work(*hooks):
            if seen.errors:
                raise seen.errors.pop()
            return {"version": "recorded", "skipped": []}

        seen.jobs.append((verb, arguments))
        return work

    def choose(parent, question, answers):
        seen.questions.append(question)
        return seen.replacing if "Replace" in answers else seen.goes_on

    def run(step):
        seen.jobs.clear()
        seen.questions.clear()
        (analyst.data.run_button.click if step == "all" else analyst.data.steps[step].trigger)()
        analyst.until(lambda: not analyst.workspace.jobs.is_running())
        return {name: value for _, given in seen.jobs for name, value in given.items()}

    monkeypatch.setattr(study_jobs, "engine_work", engine_work)
    monkeypatch.setattr(study_jobs, "home_folder", lambda: tmp_path)
    monkeypatch.setattr(dialogs, "choose", choose)
    monkeypatch.setattr(dialogs, "file_to_read", lambda *asked: "routes.csv")
    analyst.open(shutil.copytree(matched_study.folder, tmp_path / "study"))
    analyst.data.inputs.roads.set_path(str(tmp_path / "roads.gpkg"))
    analyst.data.inputs.gps.set_path(str(tmp_path / "gps.csv"))
    seen.run = run
    return seen


def test_every_setting_reaches_the_job_or_she_is_asked(analyst, desk):
    inputs = analyst.data.inputs
    for step in ("train", "add", "import", "all"):
        for name, setting in SETTINGS.items():
            value = other_value(setting)
            inputs.settings.restore({name: value})
            inputs.area.restore({"path": value} if name == "area" else None)
            is_sent = desk.run(step).get(name) == value
            is_named = any(f"for: {setting.label}." in each for each in desk.questions)
            assert is_sent != is_named, (step, name)
            assert is_sent or step != "all"


def test_gps_is_not_added_unanonymised_without_her_consent(analyst, desk):
    analyst.data.inputs.settings.widget("anonymise_m").setValue(200)
    desk.goes_on = None
    assert desk.run("add") == {}
    assert "Anonymise" in desk.questions[0]


def test_choices_that_the_study_was_made_with_raise_no_question(analyst, desk):
    inputs = analyst.data.inputs
    inputs.settings.restore({"mode": "bicycle"})
    desk.run("match")
    desk.run("train")
    assert desk.questions == []

    inputs.gps.set_path("more.csv")
    desk.run("add")
    assert desk.questions == []
    inputs.roads.set_path("other.gpkg")
    desk.run("add")
    assert "for: Roads." in desk.questions[0]


@pytest.mark.parametrize("step", ["match", "import"])
def test_only_her_answer_replaces_a_study(analyst, desk, step):
    study = analyst.workspace.folder
    assert (desk.run(step)["overwrite"], analyst.workspace.folder) == (True, study)

    desk.replacing = USE_NEW_FOLDER
    assert not desk.run(step)["overwrite"]
    assert analyst.workspace.folder != study

    desk.replacing = REPLACE
    desk.errors.append(EngineError("It holds the remains of a study.", "OutputExistsError"))
    desk.run(step)
    assert [given["overwrite"] for verb, given in desk.jobs if verb != "train"] == [False, True]
    assert len(desk.questions) == 1


def test_her_choices_come_back_with_the_project_and_stay_out_of_others(
    analyst, sample_files, tmp_path
):
    project, inputs = QgsProject.instance(), analyst.data.inputs
    project.addMapLayer(QgsVectorLayer(str(sample_files["roads"]), "streets"))
    analyst.wait()
    inputs.gps.set_path(str(sample_files["gps"]))
    inputs.area.set_path(str(tmp_path / "area.gpkg"))
    edits = {name: other_value(each) for name, each in SETTINGS.items() if name != "area"}
    inputs.settings.restore(edits)
    assert project.write(str(tmp_path / "p.qgz"))

    project.clear()
    analyst.wait()
    assert inputs.choices() == {}

    assert project.read(str(tmp_path / "p.qgz"))
    analyst.wait()
    assert inputs.choices() == {"roads": "streets", "gps": "gps.gpkg", "area": "area.gpkg"} | edits
    assert inputs.settings.widget("driver").currentText() == "her driver"


def test_an_odd_name_for_the_folder_or_the_gps_raises_nothing(analyst, desk):
    for name in ("~no such user", "long" * 100):
        analyst.data.inputs.gps.set_path(name)
        analyst.data.folder.setFilePath(name)
        assert desk.run("match")["folder"].endswith(name)
