import gc
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import route_predictor_plugin
from route_predictor_plugin.bridge import process
from route_predictor_plugin.bridge.live import LiveEngine
from route_predictor_plugin.bridge.messages import EngineError
from route_predictor_plugin.bridge.process import EngineProcess, run_job

#: Appended to a copy of the engine, so that the verb "sample" misbehaves on request.
FAULTS = """

def _misbehave(act, progress=silent, **more):
    import tempfile, time
    import numpy as np
    from .answers import Stretch
    from .errors import NoRouteError

    if act == "chatter":
        print('{"result": "printed"}')
        os.write(1, b"half a line")
        return {"file": __file__, "scratch": tempfile.gettempdir(), "pid": os.getpid()}
    if act == "values":
        stretch = Stretch(np.array([[1.0, 2.0], [3.0, 4.0]]).T, np.int32(3))
        return [stretch, float("nan"), np.float32("inf"), pd.DataFrame(), Path("é")]
    if act == "hang":
        progress(f"{os.getpid()} {tempfile.gettempdir()}", 0.5)
        time.sleep(60)
    if act == "refuse":
        raise NoRouteError("No way; move a marker.")
    if act == "die":
        os._exit(9)
    return more["value"]


Study.sample = staticmethod(_misbehave)
"""


@pytest.fixture(scope="module")
def faulty_child(tmp_path_factory):
    copy = tmp_path_factory.mktemp("plugins") / "mon dossier à moi" / "route_predictor_plugin"
    shutil.copytree(Path(route_predictor_plugin.__file__).parent, copy)
    with (copy / "engine" / "study.py").open("a", encoding="utf-8") as file:
        file.write(FAULTS)
    return copy / "bridge" / "child.py"


@pytest.fixture(autouse=True)
def _use_faulty_child(faulty_child, monkeypatch):
    monkeypatch.setattr(process, "_CHILD", faulty_child)


@pytest.fixture
def logged(monkeypatch):
    lines = []
    monkeypatch.setattr(process, "log", lines.append)
    return lines


def failure(call, *arguments, **more):
    with pytest.raises(EngineError) as caught:
        call(*arguments, **more)
    return caught.value


def test_one_child_survives_stray_prints_bad_input_and_bugs(faulty_child, logged):
    child = EngineProcess()
    try:
        about = child.call("sample", {"act": "chatter"})
        assert Path(about["file"]).is_relative_to(faulty_child.parents[1])
        assert "half a line" in logged.pop()

        stretch = {"line": ((1, 3), (2, 4)), "trips": 3}
        assert child.call("sample", {"act": "values"}) == [stretch, None, None, None, "é"]

        refusal = failure(child.call, "sample", {"act": "refuse"})
        assert (refusal.message, refusal.kind) == ("No way; move a marker.", "NoRouteError")
        assert not logged

        fault = failure(child.call, "sample", {"act": "forget the value"})
        assert fault.kind == "Bug"
        assert "Traceback" not in fault.message
        assert "Traceback" in logged.pop()

        assert failure(child.call, "graph", {"study": "."}).kind == "Bug"
        assert child.call("sample", {"act": "chatter"})["pid"] == about["pid"]
    finally:
        child.close()
    assert not Path(about["scratch"]).exists()


def test_lines_arrive_as_tuples_and_the_collector_is_left_on():
    line = [[1.0, 2.0], [3.0, 4.0]]
    value = {"routes": [{"line": line}], "lines": [line], "onward": [line], "counts": {"lines": 3}}
    frozen = ((1.0, 2.0), (3.0, 4.0))
    expected = value | {"routes": [{"line": frozen}], "lines": [frozen], "onward": [frozen]}
    assert run_job("sample", {"act": "echo", "value": value}) == expected
    assert gc.isenabled()


def test_cancelling_kills_a_child_that_never_looks_up():
    stages = []
    error = failure(
        run_job,
        "sample",
        {"act": "hang"},
        on_progress=lambda stage, fraction: stages.append(stage),
        is_cancelled=lambda: bool(stages),
    )
    pid, scratch = stages[0].split(maxsplit=1)
    assert error.kind == "Cancelled"
    assert not psutil.pid_exists(int(pid))
    assert not Path(scratch).exists()


def test_a_busy_child_ends_when_its_parent_is_killed(faulty_child, qtbot):
    code = (
        "import sys; from route_predictor_plugin.bridge import process;"
        "process._CHILD = sys.argv[1];"
        "report = lambda stage, fraction: print(stage, flush=True);"
        "process.run_job('sample', {'act': 'hang'}, on_progress=report)"
    )
    variables = os.environ | {"ROUTE_PREDICTOR_PYTHON": sys.executable}
    command = [sys.executable, "-c", code, str(faulty_child)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as parent:
        pid, scratch = parent.stdout.readline().strip().split(maxsplit=1)
        child = psutil.Process(int(pid))
        parent.kill()

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    qtbot.waitUntil(has_ended)
    assert not Path(scratch).exists()


def test_without_an_engine_a_job_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr(process, "find_engine", lambda: None)
    assert failure(run_job, "sample", {}).kind == "NotInstalled"


@pytest.fixture
def live():
    engine = LiveEngine()
    yield engine
    engine.stop()


def test_a_newer_question_replaces_one_that_still_waits(live, qtbot):
    answers = []
    live.ask("sample", {"act": "", "value": "first"}, answers.append, answers.append)
    for value in range(20):
        live.ask("sample", {"act": "", "value": value}, answers.append, pytest.fail, topic="drag")
    live.ask("sample", {"act": "", "value": "stale"}, answers.append, pytest.fail, topic="old")
    live.forget("old")
    qtbot.waitUntil(lambda: live.is_idle, timeout=30_000)
    assert answers == ["first", 19]


def test_a_dead_engine_is_reported_and_the_next_question_gets_a_new_one(live, qtbot):
    answers = []
    for act in ("die", "chatter"):
        live.ask("sample", {"act": act}, answers.append, answers.append)
    qtbot.waitUntil(lambda: live.is_idle, timeout=30_000)
    assert answers[0].kind == "Died"

    psutil.Process(answers[1]["pid"]).kill()
    while live.process.is_alive:
        time.sleep(0.01)
    with qtbot.waitSignal(live.restarted):
        live.ask("sample", {"act": "chatter"}, answers.append, answers.append)
    qtbot.waitUntil(lambda: live.is_idle, timeout=30_000)
    assert answers[2]["pid"] != answers[1]["pid"]

    live.ask("sample", {"act": "hang"}, answers.append, answers.append)
    live.stop()
    assert not psutil.pid_exists(answers[2]["pid"])
    assert len(answers) == 3
