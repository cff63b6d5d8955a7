import os
import shutil
from pathlib import Path

import pytest
from environment import development


@pytest.fixture(scope="package")
def outside(tmp_path_factory):
    """The variables of a computer that has never seen this checkout or its QGIS.

    The tests share one cache for uv, since PyPI's torch is gigabytes. UV_CACHE_DIR keeps it.
    """
    prefix = str(development().prefix)
    ours = ("PYTHON", "CONDA_", "_CONDA_", "QGIS_", "QT_", "ROUTE_PREDICTOR_")
    variables = {k: v for k, v in os.environ.items() if prefix not in v and not k.startswith(ours)}
    paths = os.environ["PATH"].split(os.pathsep)
    path = os.pathsep.join(each for each in paths if not Path(each).is_relative_to(prefix))
    cache = tmp_path_factory.mktemp("uv")
    yield {"UV_CACHE_DIR": str(cache)} | variables | {"PATH": path}
    shutil.rmtree(cache)


@pytest.fixture
def folder(tmp_path):
    """Has a space and an accent, and goes even if the test fails."""
    (tmp_path / "chez Zoé").mkdir()
    yield tmp_path / "chez Zoé"
    shutil.rmtree(tmp_path / "chez Zoé")
