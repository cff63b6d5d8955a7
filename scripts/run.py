"""Opens QGIS with the plugin and the sample city, or runs a command in that environment.

With no display and no command, it does the main job on the sample city without a window.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys

from environment import HOME, ROOT, activated, development, hand_over
from staging import PLUGIN, make_profile

SCRIPTS = ROOT / "scripts"
_COMMAND_LINE = f"import sys; from {PLUGIN}.engine.cli import main; sys.exit(main())"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, usage="%(prog)s [-- COMMAND ...]")
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="what to run, after --")
    command = sys.argv[2:] if sys.argv[1:2] == ["--"] else parser.parse_args().command
    recipe = development()
    variables = activated(recipe) | make_profile(HOME / "profile")
    if not has_display():
        variables.setdefault("QT_QPA_PLATFORM", "offscreen")
    hand_over(*plan(command, str(recipe.python), variables))


def plan(
    command: list[str], python: str, variables: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    """What to run, and with which variables."""
    gpu = gpu_engine(python, variables)
    if gpu is not None and command[:1] == ["route-predictor"]:
        return [gpu[0], "-c", _COMMAND_LINE, *command[1:]], gpu[1]
    if command:
        return command, variables
    if has_display():
        options = ["--nologo", "--noversioncheck", "--code", str(SCRIPTS / "open_sample.py")]
        return ["qgis", *options], variables
    python, variables = gpu or (python, variables)
    return [python, str(SCRIPTS / "sample_job.py"), str(ROOT / "build" / "sample")], variables


def has_display() -> bool:
    """On Linux, QGIS wants an X display; Wayland desktops offer one too."""
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY"))


def gpu_engine(python: str, variables: dict[str, str]) -> tuple[str, dict[str, str]] | None:
    """The Python and variables of an engine for the NVIDIA GPU, if there is one.

    conda-forge has no CUDA torch that installs beside QGIS, so the plugin's installer makes it.
    """
    if shutil.which("nvidia-smi") is None:
        return None
    command = [python, str(SCRIPTS / "gpu_engine.py")]
    done = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if done.returncode:
        print("Carrying on with the CPU.", file=sys.stderr)
        return None
    python, variables = json.loads(done.stdout.splitlines()[-1])
    return python, variables | {"PYTHONPATH": str(ROOT)}


if __name__ == "__main__":
    main()
