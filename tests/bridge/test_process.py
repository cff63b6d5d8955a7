import gc
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path

import psutil
import pytest

import route_predictor_plugin
from route_predictor_plugin.bridge import exits, process
from route_predictor_plugin.bridge.exits import died
from route_predictor_plugin.bridge.live import LiveEngine
from route_predictor_plugin.bridge.messages import EngineError
from route_predictor_plugin.bridge.process import EngineProcess, run_job

WINDOWS = sys.platform == "win32"
#: Appended to a copy of the engine's server, so that every verb misbehaves on request.
FAULTS = """

def _call(verb, arguments, progress):
    import ctypes, os, tempfile, time
    from pathlib import Path
    import numpy as np
    from .core.answers import Stretch
    from .core.errors import NoRouteError

    act = arguments["act"]
    if act == "chatter":
        print('{"result": "printed"}')
        os.write(1, b"half a line")
        return {"file": __file__, "scratch": tempfile.gettempdir(), "pid": os.getpid()}
    if act == "values":
        stretch = Stretch(np.array([[1.0, 2.0], [3.0, 4.0]]).T, np.int32(3))
        return [stretch, float("nan"), np.float32("inf"), Path("é")]
    if act == "hang":
        if arguments.get("holding_a_file"):
            file = open(Path(tempfile.gettempdir(), "draft"), "w")
        progress(f"{os.getpid()} {tempfile.gettempdir()}", 0.5)
        time.sleep(60)
    if act == "refuse":
        raise NoRouteError("No way; move a marker.")
    if act == "die":
        os._exit(9)
    if act == "crash":
        print("An earlier warning")
        if os.name == "nt":
            ctypes.windll.kernel32.ExitProcess(0xC0000005)
        os.kill(os.getpid(), 11)
    return arguments["value"]
"""


@pytest.fixture(scope="module")
def faulty_child(tmp_path_factory):
    copy = tmp_path_factory.mktemp("plugins") / "!mon dossier à moi" / "route_predictor_plugin"
    shutil.copytree(Path(route_predictor_plugin.__file__).parent, copy)
    with (copy / "engine" / "server.py").open("a", encoding="utf-8") as file:
        file.write(FAULTS)
    return copy / "bridge" / "child.py"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """That of a virtual environment, as the installer makes. On Windows it is only a launcher."""
    folder = tmp_path_factory.mktemp("profile") / "!chez Zoé"
    venv.create(folder, system_site_packages=True, symlinks=not WINDOWS)
    return folder / ("Scripts/python.exe" if WINDOWS else "bin/python")


@pytest.fixture(autouse=True)
def _use_faulty_child(faulty_child, python, monkeypatch):
    monkeypatch.setenv("ROUTE_PREDICTOR_PYTHON", str(python))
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

        stretch = {"line": ((1, 3), (2, 4)), "trips": 3}
        assert child.call("sample", {"act": "values"}) == [stretch, None, None, "é"]

        refusal = failure(child.call, "sample", {"act": "refuse"})
        assert (refusal.message, refusal.kind) == ("No way; move a marker.", "NoRouteError")

        fault = failure(child.call, "sample", {"act": "forget the value"})
        assert fault.kind == "Bug"
        assert "Traceback" not in fault.message

        assert child.call("sample", {"act": "chatter"})["pid"] == about["pid"]
    finally:
        child.close()
    assert not Path(about["scratch"]).exists()
    assert "half a line" in "".join(logged)
    assert "".join(logged).count("Traceback") == 1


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
        {"act": "hang", "holding_a_file": True},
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
    command = [sys.executable, "-c", code, str(faulty_child)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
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


def test_a_failure_to_start_gives_its_error(faulty_child, tmp_path, monkeypatch):
    package = tmp_path / "route_predictor_plugin"
    (package / "bridge").mkdir(parents=True)
    as_numba_does = """
try:
    raise ImportError("DLL load failed for _typeconv")
except ImportError:
    raise ImportError("Numba could not be imported.\\nFor help, see its manual.")
"""
    (package / "__init__.py").write_text(as_numba_does)
    monkeypatch.setattr(process, "_CHILD", shutil.copy(faulty_child, package / "bridge"))
    error = failure(run_job, "sample", {})
    assert "(ImportError: DLL load failed for _typeconv)" in error.message
    assert "memory" not in error.message


@pytest.mark.parametrize("dlls", [[], ["msvcp140.dll"]])
def test_an_error_names_the_visual_cpp_runtime_only_where_it_is_missing(monkeypatch, dlls):
    monkeypatch.setattr(exits, "missing_dlls", lambda: dlls)
    assert ("Visual C++" in died(1, "ImportError: _typeconv").message) == bool(dlls)


def test_a_crash_is_blamed_on_neither_memory_nor_an_earlier_warning():
    error = failure(run_job, "sample", {"act": "crash"})
    assert f"crashed (status {'0xC0000005' if WINDOWS else -11})" in error.message


@pytest.mark.parametrize(
    ("status", "cause"),
    [(-9, "memory"), (0xC000012D, "memory"), (0xC0000135, "Visual C++"), (1, "another program")],
)
def test_an_exit_status_is_put_into_words(status, cause):
    assert cause in died(status, "").message
    assert ("memory" in died(status, "").message) == (cause == "memory")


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
