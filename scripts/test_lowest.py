"""Runs the engine's tests on the oldest Python and libraries that the requirements allow.

The arguments go to pytest. Each run builds the environment anew, in `.env/lowest`.
"""

import os
import subprocess
import sys

from environment import HOME, REQUIREMENTS, ROOT, TEST_TOOLS, WINDOWS, get_uv

FOLDER = HOME / "lowest"
PYTHON = FOLDER / ("Scripts/python.exe" if WINDOWS else "bin/python")
OLDEST_PYTHON = "3.11"


def main() -> None:
    uv = get_uv()
    backend = os.environ.get("ROUTE_PREDICTOR_TORCH", "cpu")
    install = [str(uv), "pip", "install", "--python", str(PYTHON), "--only-binary=:all:"]
    if backend != "pypi":
        install += ["--torch-backend", backend]
    steps = [
        [str(uv), "venv", "--clear", "--no-project", "--python", OLDEST_PYTHON, str(FOLDER)],
        [*install, "--resolution", "lowest-direct", "--requirements", REQUIREMENTS.name],
        [*install, *TEST_TOOLS],
    ]
    for step in steps:
        # From that folder, because uv splits the path of a requirements file at its spaces.
        if subprocess.run(step, cwd=REQUIREMENTS.parent).returncode:
            sys.exit("uv could not build the environment; fix the cause above, and run this again.")
    command = [str(PYTHON), "-m", "pytest", "-o", "testpaths=tests/engine", *sys.argv[1:]]
    variables = os.environ | {"ROUTE_PREDICTOR_CACHE": str(HOME / "lowest-kernels")}
    sys.exit(subprocess.run(command, cwd=ROOT, env=variables).returncode)


if __name__ == "__main__":
    main()
