"""A QGIS without the engine, and a stand-in for uv that the tests can steer."""

import io
import json
import os
import shutil
import sys
import zipfile
from importlib import resources

import pytest
from qgis.core import QgsApplication

from route_predictor_plugin.bridge.installer import job, location, needs

#: Notes each call. `uv pip` does what the file `behaviour` says: hang, succeed, or print and fail.
FAKE_UV = """
import json, os, pathlib, sys, time, venv
here = pathlib.Path(sys.argv[0]).parent
with (here / "calls").open("a") as calls:
    print(json.dumps([os.getpid(), sys.argv[1:], dict(os.environ)]), file=calls)
if sys.argv[1] == "venv":
    venv.create(sys.argv[-1], system_site_packages=True, symlinks=os.name != "nt")
elif (behaviour := (here / "behaviour").read_text()) == "hang":
    time.sleep(60)
elif behaviour != "succeed":
    sys.exit(behaviour)
"""


def write_program(path, code):
    """Make Python code a program that starts by its name, as pip does for a package's commands."""
    if location.WINDOWS:
        launcher = resources.files("pip._vendor.distlib").joinpath("t64.exe").read_bytes()
        path.with_suffix(".exe").write_bytes(launcher + f'#!"{sys.executable}"\n'.encode())
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as opened:
            opened.writestr("__main__.py", code)
        with path.with_suffix(".exe").open("ab") as program:
            program.write(archive.getvalue())
    else:
        path.with_suffix(".py").write_text(code)
        path.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$0.py" "$@"\n')
        path.chmod(0o755)


class FakeUv:
    def __init__(self, folder):
        self.folder = folder / "bin"
        self.folder.mkdir(parents=True)
        write_program(self.folder / "uv", FAKE_UV)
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
    profile = tmp_path / "!mon profilé"
    monkeypatch.setattr(QgsApplication, "qgisSettingsDirPath", lambda: str(profile))
    monkeypatch.setattr(location, "_qgis_has_everything", lambda: False)
    monkeypatch.setattr(job, "warm_up", lambda *_: None)
    (tmp_path / "System32").mkdir()
    for dll in needs.VISUAL_CPP_DLLS:
        (tmp_path / "System32" / dll).touch()
    monkeypatch.setattr(needs, "_system_folder", lambda: tmp_path / "System32")
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    for name in ("PYTHON", "TORCH", "BASE_PYTHON"):
        monkeypatch.delenv(f"ROUTE_PREDICTOR_{name}", raising=False)
    yield location.home()
    location.remember_own_python(None)


@pytest.fixture
def uv(bare_qgis):
    return FakeUv(bare_qgis / "uv")


def fake_nvidia_driver(folder, monkeypatch, cards="8.6, 580.95.05"):
    """`cards` is what nvidia-smi prints: a compute capability and a driver on each line."""
    folder.mkdir()
    query = ["--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    code = f"import sys; assert sys.argv[1:] == {query}; print({cards!r})"
    write_program(folder / "nvidia-smi", code)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
