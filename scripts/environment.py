"""Builds real QGIS environments from conda-forge under `.env/`, with nothing but Python."""

import asyncio
import importlib
import json
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".env"
REQUIREMENTS = ROOT / "route_predictor_plugin" / "engine" / "requirements.txt"
WINDOWS = sys.platform == "win32"
#: What the engine's tests need, in an environment that has no QGIS.
TEST_TOOLS = ["distributed", "networkx", "openpyxl", "psutil", "pytest"]
# Without a floor, the solver takes an old `sqlite` whose library overwrites the one GDAL needs.
# On Linux, QGIS links to OpenBLAS without saying so, and torch brings MKL in its place.
_QGIS_NEEDS = ["sqlite>=3.45", *(["libopenblas"] if sys.platform == "linux" else [])]


@dataclass(frozen=True)
class Recipe:
    """What an environment holds. A change of its conda packages rebuilds it."""

    prefix: Path
    conda: list[str]
    has_checkout: bool = False

    @property
    def python(self) -> Path:
        return self.prefix / ("python.exe" if WINDOWS else "bin/python")

    @property
    def launcher(self) -> Path:
        return self.prefix / ("launch.bat" if WINDOWS else "launch.sh")


def development() -> Recipe:
    """QGIS, the engine with a CPU build of torch, the checkers, and this checkout."""
    # These share native libraries with QGIS or are large; pip adds the engine's other needs.
    native = ["numba", "pandas", "pyarrow", "pyogrio", "pyproj", "pytorch-cpu", "scipy", "shapely"]
    conda = ["qgis=3.44", "python=3.12", *_QGIS_NEEDS, "pip", *native]
    return Recipe(HOME / "qgis", conda, has_checkout=True)


def stock(prefix: Path) -> Recipe:
    """The oldest QGIS that the plugin supports, as a user has it: without torch."""
    return Recipe(prefix, ["qgis=3.40", *_QGIS_NEEDS])


def activated(recipe: Recipe) -> dict[str, str]:
    """Build the environment if need be, and return the variables to run its programs with."""
    # An environment holds its own path in many files, so a moved one is rebuilt too.
    conda_stamp, conda = recipe.prefix / "conda.json", [str(recipe.prefix), recipe.conda]
    if not stamp_holds(conda_stamp, conda):
        print(f"Building {recipe.prefix}; this takes a few minutes, once.", file=sys.stderr)
        shutil.rmtree(recipe.prefix, ignore_errors=True)
        get_rattler()
        asyncio.run(_install(recipe))
        conda_stamp.write_text(json.dumps(conda), encoding="utf-8")
    variables = _variables(recipe)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    pip_stamp, pip = recipe.prefix / "pip.json", [project, REQUIREMENTS.read_text(encoding="utf-8")]
    if recipe.has_checkout and not stamp_holds(pip_stamp, pip):
        print("Adding Route Predictor and its tools.", file=sys.stderr)
        _pip(recipe.python, ["--editable", f"{ROOT}[dev]"], variables)
        pip_stamp.write_text(json.dumps(pip), encoding="utf-8")
    return variables


def hand_over(command: Sequence[str], variables: Mapping[str, str]) -> NoReturn:
    """Replace this process with the command, so that its signals and status are ours."""
    program = shutil.which(command[0], path=variables["PATH"])
    if program is None:
        print(f"There is no command '{command[0]}' in the environment.", file=sys.stderr)
        sys.exit(127)
    if WINDOWS:
        sys.exit(subprocess.run([program, *command[1:]], env=variables).returncode)
    os.execve(program, [program, *command[1:]], variables)


def stamp_holds(stamp: Path, wanted: object) -> bool:
    return stamp.exists() and stamp.read_text(encoding="utf-8") == json.dumps(wanted)


def _variables(recipe: Recipe) -> dict[str, str]:
    dump = "import json, os; print(json.dumps(dict(os.environ)))"
    shell = ["cmd", "/c"] if WINDOWS else ["bash"]
    command = [*shell, str(recipe.launcher), str(recipe.python), "-I", "-c", dump]
    # Activation scripts print errors if the path has a space, so only the last line is read.
    printed = subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    variables: dict[str, str] = json.loads(printed.stdout.splitlines()[-1])
    if not WINDOWS:
        # With such a path, QGIS's activation script also fails to set these.
        modules = recipe.prefix / "share" / "qgis" / "python"
        variables["PYTHONPATH"] = f"{modules}:{modules / 'plugins'}"
        variables["QT_PLUGIN_PATH"] = str(recipe.prefix / "plugins")
        variables["QGIS_PREFIX_PATH"] = str(recipe.prefix)
        variables["PROJ_DATA"] = str(recipe.prefix / "share" / "proj")
        variables["GDAL_DATA"] = str(recipe.prefix / "share" / "gdal")
    variables.pop("PYTHONHOME", None)
    return variables | {"PYTHONNOUSERSITE": "1", "PROJ_NETWORK": "OFF"}


def _pip(python: Path | str, arguments: Sequence[str], variables: Mapping[str, str]) -> None:
    command = [str(python), "-m", "pip", "install", "--disable-pip-version-check", *arguments]
    done = subprocess.run(command, env=variables, capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        sys.stderr.buffer.write(done.stdout + done.stderr)
        sys.exit(f"pip could not install {arguments[-1]}; fix the cause above, and run this again.")


def get_rattler() -> None:
    """Make conda's solver importable."""
    sys.path.insert(0, str(_get_tool("bootstrap", ["py-rattler>=0.20,<0.31"])))
    importlib.invalidate_caches()


def get_uv() -> Path:
    """The release of uv that the plugin's installer uses."""
    pinned = ROOT / "route_predictor_plugin" / "bridge" / "installer" / "uv.txt"
    return _get_tool("uv", ["--requirement", str(pinned)]) / "bin" / ("uv.exe" if WINDOWS else "uv")


def _get_tool(name: str, arguments: Sequence[str]) -> Path:
    """Install a tool into a folder of its own, so that the user's packages are not touched."""
    folder = HOME / f"{name}-{sys.implementation.cache_tag}"
    if not folder.exists():
        draft = folder.with_name(f"{name}-draft")
        shutil.rmtree(draft, ignore_errors=True)
        _pip(sys.executable, ["--target", str(draft), *arguments], os.environ)
        draft.rename(folder)
    return folder


async def _install(recipe: Recipe) -> None:
    import rattler
    from rattler import shell

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], recipe.conda, virtual_packages=machine)
    await rattler.install(records, recipe.prefix, show_progress=False, execute_link_scripts=True)
    kind = shell.Shell.cmd_exe if WINDOWS else shell.Shell.bash
    # Given no path, rattler would write today's PATH into the script.
    before = shell.ActivationVariables(current_path=[recipe.python.parent])
    script = shell.activate(recipe.prefix, before, kind).script
    recipe.launcher.write_text(script + ("\n%*\n" if WINDOWS else '\n"$@"\n'), encoding="utf-8")
