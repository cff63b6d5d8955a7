"""Runs the engine's and the bridge's tests on Windows Python, under Wine on Linux.

The arguments go to pytest. The first run builds the environment in `.env/windows`, or in the
folder that the variable ROUTE_PREDICTOR_WINE names.
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from environment import HOME, REQUIREMENTS, ROOT, TEST_TOOLS, get_rattler, get_uv, stamp_holds

FOLDER = Path(os.environ.get("ROUTE_PREDICTOR_WINE", HOME / "windows")).absolute()
PYTHON = FOLDER / "python"
SITE_PACKAGES = PYTHON / "Lib" / "site-packages"
PYTHON_VERSION = "3.12"
COMPILER = "x86_64-w64-mingw32-gcc"
TOOLS = [*TEST_TOOLS, "pip", "PyQt5", "pytest-qt"]
#: Rust's standard library needs this function, which Wine 8 lacks.
PROCESS_PRNG = """
int SystemFunction036(void *data, unsigned long size);
__declspec(dllexport) int ProcessPrng(void *data, unsigned long long size) {
    return SystemFunction036(data, size);
}
"""
#: Python runs this as it starts. Wine 8's CopyFile2 is a stub, and its clock is finer than
#: Windows's 64 ticks a second, on which Dask's timer depends.
SITE_CUSTOMIZE = """
import _winapi, time
vars(_winapi).pop("CopyFile2", None)
_fine_time = time.time
time.time = staticmethod(lambda: int(_fine_time() * 64) / 64)
"""


def main() -> None:
    if not (shutil.which("wine") and shutil.which(COMPILER)):
        sys.exit(
            "This needs Linux with Wine and a compiler for Windows. On Debian or Ubuntu, run:\n"
            "sudo apt-get install wine wine64 gcc-mingw-w64-x86-64-win32"
        )
    build()
    # There is no QGIS for Wine, so tests/bridge/stand_in plays the few parts that the bridge calls.
    options = ["-p", "qgis", "-o", "testpaths=tests/engine tests/bridge"]
    command = ["wine", str(PYTHON / "python.exe"), "-m", "pytest", *options, *sys.argv[1:]]
    sys.exit(run_in_wine(command))


def run_in_wine(command: list[str]) -> int:
    """Its output goes through a pipe, as Windows Python cannot start on a Linux file handle."""
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=variables(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as child:
        for line in child.stdout or ():
            print(line.decode(errors="replace").rstrip(), flush=True)
    return child.returncode


def variables() -> dict[str, str]:
    linux_only = ("PYTHON", "PROJ_", "GDAL_", "QT_", "QGIS_", "OPENBLAS_CORETYPE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(linux_only)}
    return kept | {
        "WINEPREFIX": str(FOLDER / "wine"),
        "WINEDEBUG": "-all",
        # Microsoft's C runtime, which comes with Python, and no offer to install Mono or Gecko.
        "WINEDLLOVERRIDES": "ucrtbase,msvcp140,vcruntime140=n,b;mscoree,mshtml=",
        "WINEPATH": f"{in_wine(PYTHON)};{in_wine(PYTHON / 'Library' / 'bin')}",
        "LC_ALL": "C.UTF-8",  # Wine encodes file names by the locale.
        "PYTHONPATH": in_wine(ROOT / "tests" / "bridge" / "stand_in"),
        "ROUTE_PREDICTOR_CACHE": in_wine(FOLDER / "kernels"),
        "KMP_AFFINITY": "disabled",
    }


def in_wine(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def build() -> None:
    python_stamp, python = PYTHON / "built.json", [str(FOLDER), PYTHON_VERSION]
    if not stamp_holds(python_stamp, python):
        print(f"Building {FOLDER}; this takes a few minutes, once.", file=sys.stderr)
        shutil.rmtree(PYTHON, ignore_errors=True)
        get_rattler()
        asyncio.run(_install_python())
        _adapt_to_wine()
        python_stamp.write_text(json.dumps(python), encoding="utf-8")
    (SITE_PACKAGES / "sitecustomize.py").write_text(SITE_CUSTOMIZE, encoding="utf-8")
    wheels_stamp = SITE_PACKAGES / "built.json"
    wheels = [REQUIREMENTS.read_text(encoding="utf-8"), TOOLS]
    if not stamp_holds(wheels_stamp, wheels):
        _install_wheels()
        wheels_stamp.write_text(json.dumps(wheels), encoding="utf-8")


async def _install_python() -> None:
    import rattler

    wanted = [f"python={PYTHON_VERSION}"]
    records = await rattler.solve(["conda-forge"], wanted, platforms=["win-64", "noarch"])
    await rattler.install(records, PYTHON, platform=rattler.Platform("win-64"), show_progress=False)


def _adapt_to_wine() -> None:
    if run_in_wine(["wine", "winecfg", "-v", "win10"]):
        sys.exit("Wine could not make its Windows folder; see above.")
    library = FOLDER / "wine" / "drive_c" / "windows" / "system32" / "bcryptprimitives.dll"
    if not library.exists():
        command = [COMPILER, "-shared", "-o", str(library), "-x", "c", "-", "-ladvapi32"]
        subprocess.run(command, input=PROCESS_PRNG, text=True, check=True)
    (PYTHON / "DLLs" / "_wmi.pyd").unlink()  # Wine 8 has too little of WMI, and it is optional.


def _install_wheels() -> None:
    command = [str(get_uv()), "pip", "install", "--quiet", "--only-binary=:all:"]
    command += ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON_VERSION]
    command += ["--python", sys.executable, "--target", str(SITE_PACKAGES)]
    # uv splits the path of a requirements file at its spaces.
    command += ["--directory", str(REQUIREMENTS.parent), "--requirements", REQUIREMENTS.name]
    if subprocess.run([*command, *TOOLS]).returncode:
        sys.exit(
            "uv could not install the Windows wheels; fix the cause above, and run this again."
        )


if __name__ == "__main__":
    main()
