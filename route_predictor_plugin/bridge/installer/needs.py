"""What the engine needs of a Python. Run as a script, it prints what that Python lacks."""

import json
import re
import shutil
import site
import sys
from importlib import metadata
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().parents[2] / "engine" / "requirements.txt"
OLDEST_PYTHON = (3, 11)


def missing() -> "list[str]":
    """The requirements that this Python does not meet."""
    if sys.version_info < OLDEST_PYTHON:
        return ["Python>={}.{}".format(*OLDEST_PYTHON)]
    return [line for line in REQUIREMENTS.read_text(encoding="utf-8").split() if not _is_met(line)]


def has_nvidia_driver() -> bool:
    """If so, the engine needs a CUDA build of torch."""
    return shutil.which("nvidia-smi") is not None


def _is_met(requirement: str) -> bool:
    name, _, oldest = requirement.partition(">=")
    # The engine runs under `python -I`, which sees neither PYTHONPATH nor the user's own folder.
    found = metadata.distributions(name=name, path=site.getsitepackages())
    return any(_release(each.version) >= _release(oldest) for each in found)


def _release(version: str) -> "list[int]":
    return [int(number) for number in re.findall(r"\d+", version)]


if __name__ == "__main__":
    print(json.dumps(missing()))
