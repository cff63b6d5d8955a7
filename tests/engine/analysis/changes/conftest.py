import pytest

from tests.engine.analysis.changes.drawing import untrained
from tests.engine.matching.towns import grid_streets


@pytest.fixture(scope="package")
def grid(tmp_path_factory):
    """4 × 4 blocks of 100 m, all two-way. The streets along y = 0 are primary."""
    streets = grid_streets(4)
    classes = ["primary" if a[1] == b[1] == 0 else "residential" for a, b in streets for _ in "ab"]
    return untrained(tmp_path_factory.mktemp("grid"), streets, classes=classes)
