import pytest

from route_predictor_plugin.gui.scenarios import flows_box
from route_predictor_plugin.gui.scenarios.kept_engine import KeptEngine


@pytest.fixture(scope="module")
def _shared_engine():
    engine = KeptEngine()
    yield engine
    engine.stop()


@pytest.fixture
def shared_engine(planner, _shared_engine, monkeypatch):
    """A module's comparisons and flows run in one process, as each new one is slow to start."""
    monkeypatch.setattr(flows_box, "engine_work", _shared_engine.work)
    monkeypatch.setattr(planner.scenarios_page.comparison._engine, "work", _shared_engine.work)
