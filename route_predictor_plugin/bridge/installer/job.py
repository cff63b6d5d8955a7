"""Builds the engine's private environment with uv, or checks a Python of the user's own."""

import json
import os
import platform
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import QLockFile

from ..messages import EngineError, tr
from ..process import EngineProcess, IsCancelled, OnProgress
from . import location, needs
from .builds import PYPI, Build
from .commands import Command, Outcome, proxy_variables, run_command
from .location import Receipt, clean_variables, home, private_python, qgis_python
from .needs import REQUIREMENTS, WINDOWS

BASE_PYTHON_VARIABLE = "ROUTE_PREDICTOR_BASE_PYTHON"
#: The kind of error when PyTorch's own site is blocked. PyPI's build may still install.
TORCH_UNREACHABLE = "TorchUnreachable"
UV_REQUIREMENT = Path(__file__).with_name("uv.txt")
#: As uv and pip print the system's error number. The text beside it is in the user's language.
_DISK_FULL = re.compile(r"\(os error (28|112)\)|\[Errno 28\]|\[WinError 112\]")


def install(build: Build, on_progress: OnProgress, is_cancelled: IsCancelled) -> None:
    """Install or update the engine, and make it the one in use. Raises `EngineError`."""
    try:
        home().mkdir(parents=True, exist_ok=True)
        lock = QLockFile(str(home() / "lock"))
        lock.setStaleLockTime(0)  # Never stale by age, only once its process has ended.
        if not lock.tryLock(0):
            raise _failure(tr("Another QGIS is installing the engine; wait for it, and try again."))
        try:
            _Installation(build, on_progress, is_cancelled).run()
        finally:
            lock.unlock()
    except OSError as error:
        sentence = tr(
            "The engine could not be written ({}); close any other QGIS that uses it, check the"
            " folder's permissions, and try again."
        )
        raise _failure(sentence.format(error)) from error
    location.remember_own_python(None)
    warm_up(on_progress, is_cancelled)


def adopt(python: Path, on_progress: OnProgress, is_cancelled: IsCancelled) -> None:
    """Run the engine with a Python of the user's own, if it has everything. It is not changed."""
    on_progress(tr("Checking that Python"), 0.0)
    outcome = run_command([python, "-I", needs.__file__], clean_variables(), is_cancelled)
    reports = [line for line in outcome.printed.splitlines() if line.startswith('{"libraries"')]
    if not outcome.succeeded or not reports:
        sentence = tr("{} does not run as a Python; choose the python program of an environment.")
        raise _failure(sentence.format(python))
    lacking = json.loads(reports[-1])
    if lacking["libraries"]:
        sentence = tr("That Python lacks {}; add what it lacks, or let the plugin install its own.")
        raise _failure(sentence.format(", ".join(lacking["libraries"])))
    _refuse_missing_dlls(lacking["dlls"])
    location.remember_own_python(python)
    warm_up(on_progress, is_cancelled)


def warm_up(on_progress: OnProgress, is_cancelled: IsCancelled) -> None:
    """Run the main jobs on a small sample city, so that numba compiles now, not at first use."""
    stage = tr("Compiling the engine for this computer")
    with (
        closing(EngineProcess()) as process,
        tempfile.TemporaryDirectory(dir=process.scratch, ignore_cleanup_errors=True) as folder,
    ):

        def call(done: float, verb: str, **arguments: object) -> dict[str, Any]:
            on_progress(stage, done)
            return process.call(verb, arguments, is_cancelled=is_cancelled)

        study = Path(folder, "study")
        files = call(0.0, "sample", folder=folder, scale=0.25)
        call(0.1, "match", roads=files["roads"], gps=files["gps"], folder=study)
        west, south, east, north = call(0.45, "train", study=study, effort=0.01)["extent"]
        call(0.8, "warm", study=study)
        call(0.85, "prepare_scenario", study=study)
        call(0.9, "catchment", study=study, origin=((west + east) / 2, (south + north) / 2))
        call(0.95, "find_closures", study=study)


@dataclass(frozen=True)
class _Installation:
    build: Build
    on_progress: OnProgress
    is_cancelled: IsCancelled

    def run(self) -> None:
        base = os.environ.get(BASE_PYTHON_VARIABLE)
        _refuse_missing_dlls(needs.missing_dlls(Path(base).parent if base else None))
        earlier = Receipt.read()
        is_update = (
            earlier is not None and not earlier.is_current and earlier.torch == self.build.backend
        )
        if not is_update:
            self._check_computer()
        uv = self._get_uv()
        add: Command = [uv, "pip", "install", "--python", private_python(), "--only-binary=:all:"]
        if self.build.backend != PYPI:
            add += ["--torch-backend", self.build.backend]
        if is_update:
            # Try a dry run first, so that being offline does not cost a working engine its receipt.
            self._install_libraries(tr("Looking for updates"), [*add, "--dry-run"])
        Receipt.path().unlink(missing_ok=True)
        if not is_update:
            self._make_environment(uv)
        self._install_libraries(tr("Downloading the engine's libraries"), add, self.build.disk_gb)
        Receipt(REQUIREMENTS.read_text(encoding="utf-8"), self.build.backend).write()
        # The cache is only there so that a retry need not repeat the finished downloads.
        shutil.rmtree(home() / "cache", ignore_errors=True)

    def _check_computer(self) -> None:
        # Under Rosetta, platform.machine() says Intel; the kernel's version still says ARM64.
        if sys.platform == "darwin" and "ARM64" not in platform.version():
            raise _failure(
                tr("PyTorch has no download for Intel Macs; use your own Python from conda-forge.")
            )
        is_first_try = not location.environment().exists()
        if is_first_try and shutil.disk_usage(home()).free < self.build.disk_gb * 1e9:
            sentence = tr("The engine needs {} GB in {}; free some space, and try again.")
            raise _failure(sentence.format(self.build.disk_gb, home()))

    def _get_uv(self) -> Path:
        """Install the pinned uv into the profile with pip, which checks the wheel's hash."""
        folder = home() / "uv"
        uv, stamp = folder / "bin" / ("uv.exe" if WINDOWS else "uv"), folder / UV_REQUIREMENT.name
        if uv.exists() and stamp.exists() and stamp.read_bytes() == UV_REQUIREMENT.read_bytes():
            return uv
        shutil.rmtree(folder, ignore_errors=True)
        self.on_progress(tr("Downloading the installer, uv"), 0.0)
        options = ["--require-hashes", "--only-binary=:all:", "--no-user", "--no-cache-dir"]
        options += ["--no-input", "--retries=1", "--disable-pip-version-check"]
        command = [*_pip(), "install", *options, "--target", folder, "-r", UV_REQUIREMENT]
        variables = {**os.environ, **proxy_variables()}
        _raise_on_failure(run_command(command, variables, self.is_cancelled))
        shutil.copy(UV_REQUIREMENT, stamp)
        return uv

    def _make_environment(self, uv: Path) -> None:
        if location.environment().exists():
            shutil.rmtree(location.environment())
        command: Command = [uv, "venv", "--no-project", *_base_python(), location.environment()]
        self.on_progress(tr("Preparing Python"), 0.0)
        _raise_on_failure(run_command(command, _uv_variables(), self.is_cancelled))

    def _install_libraries(self, stage: str, command: Command, disk_gb: float = 1.0) -> None:
        """Run `uv pip install`. uv reports no progress, so it is estimated from the disk used."""
        free = shutil.disk_usage(home()).free
        done = 0.0

        def should_stop() -> bool:
            nonlocal done
            done = max(done, (free - shutil.disk_usage(home()).free) / (disk_gb * 1e9))
            self.on_progress(stage, min(done, 0.99))
            return self.is_cancelled()

        # uv splits the path of a requirements file at its spaces, so pass its folder separately.
        named: Command = ["--directory", REQUIREMENTS.parent, "--requirements", REQUIREMENTS.name]
        _raise_on_failure(run_command([*command, *named], _uv_variables(), should_stop))


def _refuse_missing_dlls(dlls: Sequence[str]) -> None:
    if dlls:
        sentence = tr(
            "Windows lacks {}, which the engine needs; install Microsoft's latest Visual C++"
            " Redistributable from https://aka.ms/vs/17/release/vc_redist.x64.exe, and try again."
        )
        raise _failure(sentence.format(", ".join(dlls)))


def _pip() -> Command:
    """QGIS's Python with its pip, or with the copy that Python keeps for `ensurepip`."""
    python = qgis_python()
    if python is not None:
        if find_spec("pip") is not None:
            return [python, "-m", "pip"]
        for wheel in Path(sysconfig.get_path("stdlib")).glob("ensurepip/_bundled/pip-*.whl"):
            return [python, wheel / "pip"]
    raise _failure(tr("QGIS's Python has no pip; install python3-pip, or use your own Python."))


def _base_python() -> list[str]:
    """uv's options for the Python to make the environment from.

    QGIS's own will not do on Windows, where its path changes with each release, nor on macOS,
    where it loads only libraries that QGIS has signed.
    """
    if chosen := os.environ.get(BASE_PYTHON_VARIABLE):
        return ["--python", chosen]
    if sys.platform == "linux":
        return ["--python", ">=3.11,<3.14", "--python-preference", "system"]
    # An Intel build of QGIS on Apple silicon would otherwise get an Intel Python.
    system = "windows-x86_64" if sys.platform == "win32" else "macos-aarch64"
    return ["--python", f"cpython-3.12-{system}-none", "--managed-python"]


def _uv_variables() -> dict[str, str]:
    ours = {
        "UV_CACHE_DIR": str(home() / "cache"),
        "UV_PYTHON_INSTALL_DIR": str(home() / "python"),
        "UV_SYSTEM_CERTS": "1",  # Offices that inspect TLS put their root in the system's store.
        "UV_HTTP_TIMEOUT": "120",
    }
    return ours | clean_variables() | proxy_variables()


def _raise_on_failure(outcome: Outcome) -> None:
    """Raise the error with the best remedy.

    The exit status of pip and uv does not tell the causes apart, so their output has to.
    """
    if outcome.succeeded:
        return
    printed = outcome.printed.lower()
    if _DISK_FULL.search(outcome.printed):
        raise _failure(tr("The disk of {} is full; free some space, and try again.").format(home()))
    if "do not match the hashes" in printed:
        raise _failure(tr("The download of uv was damaged or altered on its way; try again."))
    if any("failed to fetch" in line and "pytorch" in line for line in printed.splitlines()):
        sentence = tr("PyTorch's own site cannot be reached; try again, or take it from PyPI.")
        raise EngineError(sentence, TORCH_UNREACHABLE)
    if any(sign in printed for sign in ("failed to fetch", "failed to download", "retrying")):
        raise _failure(
            tr(
                "A download failed; check the network, and the proxy in Settings ▸ Options ▸"
                " Network, and try again."
            )
        )
    cause = outcome.printed.rpartition("\n")[2].strip()
    sentence = tr("The installation failed ({}); the Route Predictor log has the details.")
    raise _failure(sentence.format(cause))


def _failure(sentence: str) -> EngineError:
    return EngineError(sentence, "NotInstalled")
