"""Builds real QGIS environments from conda-forge under `.env/`, with nothing but Python."""

import asyncio
import importlib
import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import asdict, dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".env"
REQUIREMENTS = ROOT / "route_predictor_plugin" / "engine" / "requirements.txt"
WINDOWS = sys.platform == "win32"
# Left free, the solver takes an old `sqlite` whose library overwrites the one that GDAL needs.
BASE = ["python=3.12", "sqlite>=3.45"]


@dataclass(frozen=True)
class Recipe:
    """What an environment holds. A change of recipe rebuilds the environment."""

    name: str
    conda: list[str]
    pip: list[str]

    @property
    def prefix(self) -> Path:
        return HOME / self.name

    @property
    def python(self) -> Path:
        return self.prefix / ("python.exe" if WINDOWS else "bin/python")


def development() -> Recipe:
    """QGIS, the engine with a CPU build of torch, the checkers, and this checkout."""
    # These share native libraries with QGIS or are large; pip adds the engine's other needs.
    native = ["numba", "pandas", "pyarrow", "pyogrio", "pyproj", "pytorch-cpu", "scipy", "shapely"]
    return Recipe("qgis", ["qgis=3.44", *BASE, "pip", *native], ["--editable", f"{ROOT}[dev]"])


def activated(recipe: Recipe) -> dict[str, str]:
    """Build the environment if need be, and return the variables to run its programs with."""
    stamp = recipe.prefix / "recipe.json"
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needs = [project["optional-dependencies"], REQUIREMENTS.read_text(encoding="utf-8")]
    wanted = json.dumps([asdict(recipe), needs if recipe.pip else None])
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != wanted:
        print(f"Building {recipe.prefix}; this takes a few minutes, once.", file=sys.stderr)
        shutil.rmtree(recipe.prefix, ignore_errors=True)
        _get_rattler()
        asyncio.run(_install(recipe))
        if recipe.pip:
            _pip(recipe.python, *recipe.pip)
        stamp.write_text(wanted, encoding="utf-8")
    dump = "import json, os; print(json.dumps(dict(os.environ)))"
    shell = ["cmd", "/c"] if WINDOWS else ["bash"]
    command = [*shell, str(_launcher(recipe)), str(recipe.python), "-I", "-c", dump]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    variables: dict[str, str] = json.loads(printed.splitlines()[-1])
    return variables


def _launcher(recipe: Recipe) -> Path:
    return recipe.prefix / ("launch.bat" if WINDOWS else "launch.sh")


def _pip(python: Path | str, *arguments: str) -> None:
    options = ["--quiet", "--disable-pip-version-check"]
    command = [str(python), "-m", "pip", "install", *options, *arguments]
    quiet = os.environ | {"PIP_ROOT_USER_ACTION": "ignore"}
    subprocess.run(command, check=True, stdout=sys.stderr, env=quiet)


def _get_rattler() -> None:
    """Make conda's solver importable, without touching the user's own packages."""
    folder = HOME / f"bootstrap-{sys.implementation.cache_tag}"
    if not (folder / "rattler").exists():
        _pip(sys.executable, "--target", str(folder), "py-rattler>=0.20,<0.31")
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


async def _install(recipe: Recipe) -> None:
    import rattler
    from rattler import shell

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], recipe.conda, virtual_packages=machine)
    await rattler.install(records, recipe.prefix, show_progress=False, execute_link_scripts=True)
    kind = shell.Shell.cmd_exe if WINDOWS else shell.Shell.bash
    script = shell.activate(recipe.prefix, shell.ActivationVariables(), kind).script
    _launcher(recipe).write_text(script + ("\n%*\n" if WINDOWS else '\n"$@"\n'), encoding="utf-8")
