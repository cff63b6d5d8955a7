"""A QGIS without the engine, and a stand-in for uv that the tests can steer."""

import json
import os
import shutil
import sys

import pytest
from qgis.core import QgsApplication

from route_predictor_plugin.bridge.installer import job, location

#: Notes each call. `uv pip` does what the file `behaviour` says: hang, succeed, or print and fail.
FAKE_UV = """
import json, os, pathlib, sys, time
here = pathlib.Path(__file__).parent
with (here / "calls").open("a") as calls:
    print(json.dumps([os.getpid(), sys.argv[1:], dict(os.environ)]), file=calls)
if sys.argv[1] == "venv":
    python = pathlib.Path(sys.argv[-1], "bin", "python")
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\\nexec "{sys.executable}" "$@"\\n')
    python.chmod(0o755)
elif (behaviour := (here / "behaviour").read_text()) == "hang":
    time.sleep(60)
elif behaviour != "succeed":
    sys.exit(behaviour)
"""


class FakeUv:
    def __init__(self, folder):
        self.folder = folder / "bin"
        self.folder.mkdir(parents=True)
        (self.folder / "uv.py").write_text(FAKE_UV)
        (self.folder / "uv").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$0.py" "$@"\n')
        (self.folder / "uv").chmod(0o755)
        (self.folder / "calls").touch()
        shutil.copy(job.UV_REQUIREMENT, folder)
        self.will("succeed")

    def will(self, behaviour):
        (self.folder / "behaviour").write_text(behaviour)

    def calls(self, verb):
        """The process id, arguments and variables of each call."""
        lines = (self.folder / "calls").read_text().split("\n")[:-1]
        return [call for call in map(json.loads, lines) if call[1][0] == verb]


@pytest.fixture
def bare_qgis(qgis_app, tmp_path, monkeypatch):
    """The profile's folder for the engine, in a QGIS whose own Python has no torch."""
    profile = tmp_path / "mon profilé"
    monkeypatch.setattr(QgsApplication, "qgisSettingsDirPath", lambda: str(profile))
    monkeypatch.setattr(location, "_qgis_has_everything", lambda: False)
    monkeypatch.setattr(job, "warm_up", lambda *_: None)
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    for name in ("PYTHON", "TORCH", "BASE_PYTHON"):
        monkeypatch.delenv(f"ROUTE_PREDICTOR_{name}", raising=False)
    yield location.home()
    location.remember_own_python(None)


@pytest.fixture
def uv(bare_qgis):
    if location.WINDOWS:
        pytest.skip("The stand-in for uv is a shell script.")
    return FakeUv(bare_qgis / "uv")


def fake_nvidia_driver(folder, monkeypatch):
    folder.mkdir()
    (folder / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
