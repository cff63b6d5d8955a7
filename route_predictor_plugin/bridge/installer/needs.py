"""Checks a Python for what the engine needs. Run as a script, it prints what is missing.

The script can be given to a Python that is too old, which is why annotations are in quotes.
"""

import json
import os
import re
import site
import sys
from importlib import metadata
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().parents[2] / "engine" / "requirements.txt"
OLDEST_PYTHON = (3, 11)
WINDOWS = sys.platform == "win32"
#: The parts of the Visual C++ Redistributable that numba and torch need, and Python does not bring.
VISUAL_CPP_DLLS = ("msvcp140.dll", "msvcp140_atomic_wait.dll", "vcruntime140_threads.dll")


def missing() -> "list[str]":
    """The requirements that this Python does not meet."""
    if sys.version_info < OLDEST_PYTHON:
        return ["Python>={}.{}".format(*OLDEST_PYTHON)]
    return [line for line in REQUIREMENTS.read_text(encoding="utf-8").split() if not _is_met(line)]


def missing_dlls(python_folder: "Path | None" = None) -> "list[str]":
    """The Visual C++ DLLs that a Python in this folder would not find on Windows.

    Python looks beside itself and in System32, but not on the PATH. Trying to load them would
    prove nothing, as QGIS has already loaded copies of its own.
    """
    if not WINDOWS:
        return []
    folders = [_system_folder()]
    if python_folder is not None:
        folders.append(python_folder)
    return [dll for dll in VISUAL_CPP_DLLS if not any((each / dll).exists() for each in folders)]


def _system_folder() -> Path:
    return Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32")


def _is_met(requirement: str) -> bool:
    name, _, oldest = requirement.partition(">=")
    # The engine runs under `python -I`, which sees neither PYTHONPATH nor the user's own folder.
    found = metadata.distributions(name=name, path=site.getsitepackages())
    return any(_release(each.version) >= _release(oldest) for each in found)


def _release(version: str) -> "list[int]":
    return [int(number) for number in re.findall(r"\d+", version)]


if __name__ == "__main__":
    print(json.dumps({"libraries": missing(), "dlls": missing_dlls(Path(sys.base_prefix))}))
