"""Studies that many tests share. A test that changes one copies its folder first."""

import os
import shutil
from pathlib import Path

import pytest

from route_predictor_plugin.engine import Study
from route_predictor_plugin.openstreetmap import SERVER_VARIABLE

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ[SERVER_VARIABLE] = "none"  # Not an address, so that no test can reach the public server.


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"The real roads and GPS are not part of the project; {folder} is absent.")
    return folder


@pytest.fixture(scope="session")
def sample_files(tmp_path_factory):
    return Study.sample(tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="session")
def matched_study(sample_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("matched") / "study"
    return Study.match(sample_files["roads"], sample_files["gps"], folder)


@pytest.fixture(scope="session")
def trained_study(matched_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "study"
    shutil.copytree(matched_study.folder, folder)
    return Study(folder).train(effort=0.1)


@pytest.fixture(scope="session")
def option_town(tmp_path_factory):
    from tests.engine.options import Town

    return Town(tmp_path_factory.mktemp("town"))
