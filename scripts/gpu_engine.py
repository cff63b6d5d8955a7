"""Gives run.py's profile an engine for the NVIDIA GPU, and prints its Python and variables."""

import json
import sys
from functools import cache

from qgis.core import QgsApplication

from route_predictor_plugin.bridge.installer import job, location
from route_predictor_plugin.bridge.installer.builds import LEGACY_CUDA, PYPI, Build, builds
from route_predictor_plugin.bridge.messages import EngineError


def main() -> None:
    application = QgsApplication([], False)
    application.initQgis()
    try:
        engine = ensure_engine()
    except EngineError as error:
        sys.exit(error.message)
    print(json.dumps([str(engine.python), engine.variables]))


def ensure_engine() -> location.Engine:
    receipt = location.Receipt.read()
    if receipt is None or not receipt.is_current:
        build = builds()[0]
        if build.note:
            sys.exit(build.note)
        try:
            _install(build)
        except EngineError as error:
            # Only on Linux is PyPI's torch a CUDA build, and it is not one for old cards.
            is_pypi_usable = sys.platform == "linux" and build.backend != LEGACY_CUDA
            if error.kind != job.TORCH_UNREACHABLE or not is_pypi_usable:
                raise
            _install(Build(PYPI, "From PyPI"))
    return location.Engine(location.private_python(), location.clean_variables())


def _install(build: Build) -> None:
    _say(f"Installing the engine for the GPU ({build.title}, about {build.download_gb} GB), once.")
    job.install(build, lambda stage, _: _say(stage), lambda: False)


@cache
def _say(text: str) -> None:
    """Each stage is reported many times, and printed once."""
    print(text, file=sys.stderr)


if __name__ == "__main__":
    main()
