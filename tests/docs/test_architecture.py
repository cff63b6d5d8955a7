"""Runs the architecture page's examples, and holds its paths to the code."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import pytest
import shapely

from route_predictor_plugin import verbs
from route_predictor_plugin.engine.models.base import Queries
from tests.engine.matching.towns import grid_streets, network_of
from tests.engine.options import place
from tests.engine.studies import route_through, routes_of, training_on

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "route_predictor_plugin"
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
ANALYSIS, METHOD, DECLARATION, MODEL = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def test_the_page_names_every_package_and_nothing_that_is_gone():
    tables = PAGE[: PAGE.index("| Word |")]
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", tables)) - {"tests/", f"{PACKAGE.name}/"}
    folders = (PACKAGE, PACKAGE / "engine", PACKAGE / "engine" / "models")
    paths = {name: [each / name for each in folders if (each / name).exists()] for name in named}
    assert [name for name, found in paths.items() if not found] == []
    packages = {each.parent for each in PACKAGE.rglob("__init__.py")} - {PACKAGE, PACKAGE / "gui"}
    assert packages <= {path for found in paths.values() for path in found}


@pytest.fixture(scope="module")
def extended_package(tmp_path_factory):
    copy = shutil.copytree(PACKAGE, tmp_path_factory.mktemp("extended") / PACKAGE.name)
    changes = {"engine/analysis/origins.py": ANALYSIS, "engine/study.py": METHOD}
    for name, code in (changes | {"verbs.py": DECLARATION}).items():
        with (copy / name).open("a", encoding="utf-8") as file:
            file.write(f"\n{code}")
    return copy


def assert_is_the_area_of_the_first_street(file, study):
    """Every trip of the town starts at its south-west corner, and some go east from there."""
    [area] = gpd.read_file(file).itertuples()
    going_east = study.layer("matched")["roads"].str.split(",").map(lambda ids: "0" in ids)
    assert area.routes == going_east.sum() > 0
    assert area.geometry.contains(shapely.Point(place(0, 0)))
    assert not area.geometry.contains(shapely.Point(place(400, 400)))


def test_the_example_analysis_becomes_a_command(extended_package, option_town, tmp_path):
    code = "import sys; from route_predictor_plugin.engine.cli import main; sys.exit(main())"
    street, file = "--street={},{}".format(*place(100, 0)), tmp_path / "origins.gpkg"
    command = [
        sys.executable,
        "-c",
        code,
        "origins",
        option_town.matched.folder,
        street,
        "-o",
        file,
    ]
    done = subprocess.run(command, cwd=extended_package.parent, capture_output=True, text=True)
    assert done.stdout.startswith("Routes: "), done.stderr
    assert_is_the_area_of_the_first_street(file, option_town.matched)


@pytest.mark.usefixtures("qgis_processing")
def test_the_example_analysis_becomes_an_algorithm(
    extended_package, option_town, tmp_path, monkeypatch
):
    import processing

    from route_predictor_plugin.bridge import process
    from route_predictor_plugin.processing.algorithm import Algorithm

    declared = vars(verbs) | {"VERBS": {}}
    exec(DECLARATION, declared)
    monkeypatch.setattr(process, "_CHILD", extended_package / "bridge" / "child.py")
    street, file = tmp_path / "street.gpkg", tmp_path / "origins.gpkg"
    gpd.GeoDataFrame(geometry=[shapely.Point(place(100, 0))], crs=4326).to_file(street)
    given = {"STUDY": str(option_town.matched.folder), "STREET": str(street), "OUTPUT": str(file)}
    results = processing.run(Algorithm(declared["VERBS"]["origins"]).create(), given)
    assert results["ROUTES"] == gpd.read_file(file)["routes"][0]
    assert_is_the_area_of_the_first_street(file, option_town.matched)


def test_the_example_model_prefers_the_roads_that_it_saw(tmp_path):
    (tmp_path / "example.py").write_text(MODEL, encoding="utf-8")
    town, model = network_of(grid_streets(4)), runpy.run_path(tmp_path / "example.py")["Familiar"]
    points = [(0, 0), (100, 0), *((x, 100) for x in range(100, 401, 100)), (400, 0), (300, 0)]
    routes = routes_of(town, [route_through(town, *points)])
    training = training_on(town, routes)
    found = model(town, training.observed, model.fit(training)).routes(Queries.of(routes))
    assert list(found.values) == list(routes.roads.values)
