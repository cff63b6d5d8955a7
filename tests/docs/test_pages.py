"""Runs the manual's examples, and holds its lists and links to the code."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from route_predictor_plugin import layers, settings
from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def example(page, language, blocks=slice(None)):
    return "".join(re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)[blocks])


def run_python(page, folder, blocks=slice(None)):
    (folder / "example.py").write_text(example(page, "python", blocks), encoding="utf-8")
    return runpy.run_path(str(folder / "example.py"))


def test_the_references_commands_run_and_write_what_they_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = [shlex.split(line) for line in example("reference.md", "sh").splitlines()]
    assert [main(words[1:]) for words in commands] == [0] * 8
    written = {path.name for path in tmp_path.glob("*.*")}
    assert written == {"scores.html", "routes.gpkg", "use.gpkg", "matched.gpkg", "flows.gpkg"}


def test_the_references_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_python("reference.md", tmp_path)
    models = [route.model for route in names["prediction"].routes]
    assert models == ["shortest", "choice", "br2", "neuromlr"]
    assert names["flows"].layer["change"].max() > 1


def test_the_hand_over_routes_in_networkx(trained_study, tmp_path, monkeypatch):
    """The examples for pgRouting and AequilibraE are run by `benchmarks/handover.py`."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained_study.folder, "study")
    commands = [shlex.split(line) for line in example("handover.md", "sh").splitlines()]
    assert [main(words[1:]) for words in commands] == [0] * 3
    names = run_python("handover.md", tmp_path, blocks=slice(1))
    driven = names["roads"].loc[names["route"]]
    assert (driven.index[0], driven.index[-1]) == (10, 200)
    assert list(driven["target"])[:-1] == list(driven["source"])[1:]


def test_the_reference_names_every_setting_model_layer_and_verb():
    groups = settings.MatchSettings, settings.TrainSettings
    names = {each.name for group in groups for each in settings.describe(group)}
    names |= {*settings.MODELS, *layers.STUDY_LAYERS}
    names |= {name for name in vars(Study) if not name.startswith("_")} - {"contents"}
    assert names - set(re.findall(r"`(?:Study\.)?([\w-]+)[`(]", text_of("reference.md"))) == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text(encoding="utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
