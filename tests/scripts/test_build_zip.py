import configparser
import json
import subprocess
import sys
import tomllib
import zipfile
from pathlib import PurePosixPath

import pytest
from build_zip import build_zip
from environment import ROOT
from staging import PLUGIN, enable, stage


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    with zipfile.ZipFile(build_zip(tmp_path_factory.mktemp("dist"))) as opened:
        yield opened


def test_the_zip_is_one_small_folder_of_text(archive):
    files = [PurePosixPath(each.filename) for each in archive.infolist() if not each.is_dir()]
    assert {file.parts[0] for file in files} == {PLUGIN}
    inside = {str(file.relative_to(PLUGIN)) for file in files}
    assert {"__init__.py", "metadata.txt", "LICENSE", "engine/requirements.txt"} <= inside
    assert {file.suffix for file in files} <= {".py", ".txt", ".svg", ".html", ".css", ""}
    assert not [file for file in files if any(part.startswith(".") for part in file.parts)]
    assert sum(each.compress_size for each in archive.infolist()) < 25e6


def test_the_metadata_agrees_with_the_project(archive):
    parser = configparser.ConfigParser()
    parser.read_string(archive.read(f"{PLUGIN}/metadata.txt").decode())
    metadata = parser["general"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert (metadata["version"], metadata["license"]) == (project["version"], project["license"])
    assert f"{PLUGIN}/{metadata['icon']}" in archive.namelist()


def test_bandit_finds_nothing_of_any_severity(archive, tmp_path):
    """The plugin repository blocks an upload on any finding. It honours `# nosec`."""
    archive.extractall(tmp_path)
    scan = [sys.executable, "-m", "bandit", "--recursive", tmp_path]
    done = subprocess.run(scan, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_nothing_looks_like_a_secret(archive, tmp_path):
    """The plugin repository blocks an upload on these too."""
    archive.extractall(tmp_path)
    scan = [sys.executable, "-m", "detect_secrets", "scan", "--all-files", "--no-verify", "."]
    assert json.loads(subprocess.check_output(scan, cwd=tmp_path))["results"] == {}


def test_staging_over_links_leaves_the_checkout_alone(tmp_path):
    if sys.platform == "win32":
        pytest.skip("Links need a privilege on Windows.")
    assert (stage(tmp_path, linked=True) / "engine").samefile(ROOT / PLUGIN / "engine")
    assert not (stage(tmp_path) / "engine").samefile(ROOT / PLUGIN / "engine")
    assert (ROOT / PLUGIN / "engine" / "study.py").exists()


def test_enabling_keeps_a_profiles_other_settings(tmp_path):
    file = tmp_path / "QGIS" / "QGIS3.ini"
    file.parent.mkdir()
    file.write_text("[UI]\nrecent\\1\\Path=C:/100%.qgz\n")
    enable(tmp_path)
    assert {"recent\\1\\Path=C:/100%.qgz", f"{PLUGIN}=true"} <= set(file.read_text().splitlines())
