import base64
import os
import shutil
import socketserver
import subprocess
import sys
import threading
import venv
import zipfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from qgis.core import QgsSettings
from qgis.PyQt.QtCore import QLockFile

from route_predictor_plugin.bridge.installer import builds, commands, job, location, needs
from route_predictor_plugin.bridge.installer.builds import PYPI, Build
from route_predictor_plugin.bridge.installer.location import Receipt, find_engine
from route_predictor_plugin.bridge.messages import EngineError
from tests.bridge.installing import bare_qgis, fake_nvidia_driver, uv, write_program  # noqa: F401

CPU = Build("cpu", "")
PASSWORD = "p@ss:wörd/1"


def install(build=CPU, is_cancelled=lambda: False):
    job.install(build, lambda *_: None, is_cancelled)


def adopt(python):
    job.adopt(python, lambda *_: None, lambda: False)


def test_a_qgis_that_has_everything_needs_no_step_and_fetches_no_grids(qgis_app, monkeypatch):
    monkeypatch.setenv("PROJ_NETWORK", "ON")
    engine = find_engine()
    assert engine.python.samefile(sys.executable)
    assert engine.variables["PROJ_NETWORK"] == "OFF"


def test_an_old_or_absent_library_is_missing(tmp_path, monkeypatch):
    (tmp_path / "needs.txt").write_text("numpy>=1.9\nscipy>=100.0\nabsent-library>=1\n")
    monkeypatch.setattr(needs, "REQUIREMENTS", tmp_path / "needs.txt")
    assert needs.missing() == ["scipy>=100.0", "absent-library>=1"]


def test_each_requirement_has_the_one_form_that_the_check_reads():
    for line in needs.REQUIREMENTS.read_text().splitlines():
        name, oldest = line.split(">=")
        assert name.replace("-", "").isalnum()
        assert oldest.replace(".", "").isdigit()


def test_another_python_inherits_nothing_of_qgis(monkeypatch):
    theirs = ["PYTHONHOME", "PYTHONPATH", "PYTHONEXECUTABLE", "PROJ_LIB", "PROJ_DATA", "GDAL_DATA"]
    for name in theirs:
        monkeypatch.setenv(name, "qgis")
    monkeypatch.setenv("OSGEO4W_ROOT", "/qgis")
    monkeypatch.setenv("SSL_CERT_FILE", "/qgis/bin/curl-ca-bundle.crt")
    monkeypatch.setenv("PATH", os.pathsep.join(["/qgis/bin", "/system", "/qgis/apps/qt5/bin"]))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    variables = location.clean_variables()
    assert not {*theirs, "SSL_CERT_FILE"} & variables.keys()
    assert (variables["PATH"], variables["CUDA_VISIBLE_DEVICES"]) == ("/system", "1")
    assert variables["PROJ_NETWORK"] == "OFF"


@pytest.mark.parametrize(
    ("executable", "prefix", "python"),
    [
        ("bin/qgis-ltr-bin.exe", "apps/Python312", "apps/Python312/python.exe"),
        ("Contents/MacOS/QGIS", "Contents/Frameworks", "Contents/MacOS/python"),
        ("Contents/MacOS/QGIS", "Contents/MacOS", "Contents/MacOS/bin/python3"),
    ],
)
def test_qgis_is_not_taken_for_its_python(tmp_path, monkeypatch, executable, prefix, python):
    for file in (tmp_path / executable, tmp_path / python):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    monkeypatch.setattr(sys, "executable", str(tmp_path / executable))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / prefix))
    assert location.qgis_python() == tmp_path / python


@pytest.mark.parametrize(
    ("system", "cards", "backend", "is_large"),
    [
        ("linux", "7.5, 580.95.05", "auto", True),
        ("win32", "12.0, 581.42", "auto", True),
        ("win32", "6.1, 581.42", "cu126", True),  # A GTX 1080.
        ("linux", "7.0, 535.274.02", "cu126", True),
        ("linux", "6.1, 580.95.05\n8.9, 580.95.05", "auto", True),
        ("win32", "3.5, 581.42", PYPI, False),
        ("linux", "8.6, 515.65.01", "cpu", False),
        ("linux", 'Field "compute_cap" is not a valid field to query.', "cpu", False),
        ("linux", None, "cpu", False),
        ("win32", None, PYPI, False),
        ("darwin", None, PYPI, False),
    ],
)
def test_the_first_build_suits_the_gpu(monkeypatch, tmp_path, system, cards, backend, is_large):
    monkeypatch.delenv(builds.BACKEND_VARIABLE, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    if cards:
        fake_nvidia_driver(tmp_path / "driver", monkeypatch, cards)
    monkeypatch.setattr(builds, "sys", SimpleNamespace(platform=system))
    first = builds.builds()[0]
    assert (first.backend, first.is_large) == (backend, is_large)
    assert bool(first.note) == (cards is not None and not is_large)


def test_a_driver_that_hangs_gets_the_cpu_build(monkeypatch, tmp_path):
    monkeypatch.delenv(builds.BACKEND_VARIABLE, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(builds, "_DRIVER_WAIT_S", 0.2)
    write_program(tmp_path / "nvidia-smi", "import time; time.sleep(600)")
    assert not builds.builds()[0].is_large


def test_a_missing_visual_cpp_dll_is_named_before_any_download(uv, tmp_path, monkeypatch):
    monkeypatch.setattr(needs, "WINDOWS", True)
    (tmp_path / "System32" / "vcruntime140_threads.dll").unlink()
    with pytest.raises(EngineError, match=r"lacks vcruntime140_threads.dll, which .* Visual C\+\+"):
        install()
    assert not uv.calls("venv")

    (tmp_path / "vcruntime140_threads.dll").touch()
    monkeypatch.setenv(job.BASE_PYTHON_VARIABLE, str(tmp_path / "python.exe"))
    install()
    assert find_engine() is not None


def test_installing_gives_a_private_engine_and_leaves_qgis_out_of_it(uv, bare_qgis):
    assert find_engine() is None
    install(Build("auto", ""))
    assert find_engine().python.is_relative_to(bare_qgis)
    [(_, arguments, variables)] = uv.calls("pip")
    assert arguments[arguments.index("--python") + 1] == str(find_engine().python)
    assert arguments[arguments.index("--torch-backend") + 1] == "auto"
    assert "PYTHONPATH" not in variables
    assert Path(variables["UV_CACHE_DIR"]).is_relative_to(bare_qgis)


def test_cancel_stops_uv_and_leaves_no_engine_and_a_retry_works(uv):
    install()
    uv.will("hang")
    with pytest.raises(EngineError) as raised:
        install(is_cancelled=lambda: len(uv.calls("pip")) == 2)
    assert raised.value.kind == "Cancelled"
    with suppress(psutil.NoSuchProcess):  # On Windows, the stand-in ends just after its launcher.
        psutil.Process(uv.calls("pip")[1][0]).wait(timeout=10)
    assert find_engine() is None
    uv.will("succeed")
    install()
    assert find_engine() is not None


@pytest.mark.parametrize(
    ("printed", "named"),
    [
        ("error: Failed to fetch: https://pytorch.example/whl/cpu/torch/", "PyTorch's own site"),
        ("Failed to download `numba`", "check the network"),
        ("cause: No space left on device (os error 28)", "is full"),
        ("Espace insuffisant sur le disque. (os error 112)", "is full"),
        ("error: something new", "something new"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_no_engine(uv, printed, named):
    uv.will(printed)
    with pytest.raises(EngineError, match=named):
        install()
    assert find_engine() is None


def test_new_requirements_update_the_environment_in_place(uv):
    install()
    Receipt("numpy>=1.0\n", "cpu").write()
    assert find_engine() is None
    uv.will("Failed to fetch")
    with pytest.raises(EngineError):
        install()
    uv.will("succeed")
    install()
    assert find_engine() is not None
    assert len(uv.calls("venv")) == 1


def test_an_environment_whose_python_has_gone_is_no_engine(uv):
    install()
    location.private_python().unlink()
    assert find_engine() is None


def test_a_second_installer_is_turned_away(uv, bare_qgis):
    lock = QLockFile(str(bare_qgis / "lock"))
    assert lock.tryLock(0)
    with pytest.raises(EngineError, match="Another QGIS"):
        install()
    assert not uv.calls("venv")


def test_a_small_disk_is_refused_before_any_download(uv, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(EngineError, match="free some space"):
        install()
    assert not uv.calls("venv")


@pytest.fixture
def lone_pip(monkeypatch):
    """pip without this machine's own settings."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)


def test_an_altered_uv_is_never_unpacked(bare_qgis, lone_pip, tmp_path, monkeypatch):
    version = job.UV_REQUIREMENT.read_text().split("uv==")[1].split()[0]
    with zipfile.ZipFile(tmp_path / f"uv-{version}-py3-none-any.whl", "w") as wheel:
        about = f"Metadata-Version: 2.1\nName: uv\nVersion: {version}\n"
        wheel.writestr(f"uv-{version}.dist-info/METADATA", about)
        wheel.writestr(f"uv-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(EngineError, match="damaged or altered"):
        install()
    assert not (bare_qgis / "uv").exists()


@pytest.fixture
def proxy(qgis_app):
    """QGIS's proxy is a local server that notes each request, and refuses it."""

    class Refuser(socketserver.BaseRequestHandler):
        def handle(self):
            server.requests.append(self.request.recv(65536).decode())
            self.request.sendall(b"HTTP/1.1 503 No\r\nContent-Length: 0\r\n\r\n")

    settings = QgsSettings()
    with socketserver.TCPServer(("127.0.0.1", 0), Refuser) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        host, port = server.server_address
        options = {"proxyEnabled": True, "proxyType": "HttpProxy", "proxyHost": host}
        options |= {"proxyPort": port, "proxyUser": "ana", "proxyPassword": PASSWORD}
        for name, value in (options | {"noProxyUrls": ["https://intranet.example/maps"]}).items():
            settings.setValue(f"proxy/{name}", value)
        yield server
        settings.remove("proxy")
        server.shutdown()


def test_the_download_of_uv_goes_through_qgis_proxy(bare_qgis, lone_pip, proxy, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://{}:{}/simple".format(*proxy.server_address))
    with pytest.raises(EngineError, match="proxy"):
        install()
    assert proxy.requests[0].startswith("CONNECT")
    assert base64.b64encode(f"ana:{PASSWORD}".encode("latin-1")).decode() in proxy.requests[0]


def test_uv_gets_the_proxy_and_the_log_gets_no_password(uv, proxy, monkeypatch):
    logged = []
    monkeypatch.setattr(commands, "log", logged.append)
    address = commands.proxy_variables()["https_proxy"]
    uv.will(f"error: no tunnel through {address}")
    with pytest.raises(EngineError) as raised:
        install()
    variables = uv.calls("pip")[0][2]
    assert variables["HTTPS_PROXY"].startswith("http://ana:p%40ss%3Aw%C3%B6rd%2F1@127.0.0.1:")
    assert variables["NO_PROXY"] == "intranet.example"
    assert "no tunnel through http://***@127.0.0.1" in logged[-1]
    assert "p%40ss" not in "".join([*logged, raised.value.message])


def test_her_own_python_is_used_if_it_has_everything(bare_qgis):
    adopt(Path(sys.executable))
    engine = find_engine()
    code = "import pyproj; print(pyproj.CRS(3763).name)"
    printed = subprocess.check_output([engine.python, "-I", "-c", code], env=engine.variables)
    assert b"Portugal" in printed


def test_her_own_python_is_refused_with_what_it_lacks(bare_qgis, tmp_path):
    venv.create(tmp_path / "empty", symlinks=not location.WINDOWS)
    with pytest.raises(EngineError, match=r"lacks .*torch>="):
        adopt(tmp_path / "empty" / ("Scripts/python.exe" if location.WINDOWS else "bin/python"))
    with pytest.raises(EngineError, match="does not run as a Python"):
        adopt(tmp_path / "empty" / "pyvenv.cfg")
    assert find_engine() is None
