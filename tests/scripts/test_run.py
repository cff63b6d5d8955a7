import os
import subprocess
import sys

import environment
import pytest
import run
from environment import ROOT

from tests.bridge.installing import FakeUv, fake_nvidia_driver

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These fake Linux's programs.")


def hand_over(*command):
    code = "import os, sys, environment; environment.hand_over(sys.argv[1:], os.environ)"
    line = [sys.executable, "-c", code, *command]
    return subprocess.run(line, cwd=ROOT / "scripts", input="in", capture_output=True, text=True)


def test_a_command_keeps_its_input_output_and_status():
    done = hand_over("python", "-c", "import sys; print(input(), sys.argv[1]); exit(7)", "a b")
    assert (done.returncode, done.stdout, done.stderr) == (7, "in a b\n", "")


def test_an_unknown_command_is_named():
    done = hand_over("no-such-program")
    assert (done.returncode, done.stdout) == (127, "")
    assert "no-such-program" in done.stderr


def test_only_a_change_of_conda_packages_rebuilds_an_environment(tmp_path, monkeypatch):
    built, added = [], []

    async def build(recipe):
        recipe.prefix.mkdir()
        built.append(recipe.conda)

    needs = tmp_path / "requirements.txt"
    monkeypatch.setattr(environment, "REQUIREMENTS", needs)
    monkeypatch.setattr(environment, "_install", build)
    monkeypatch.setattr(environment, "_pip", lambda *_: added.append(needs.read_text()))
    monkeypatch.setattr(environment, "get_rattler", lambda: None)
    monkeypatch.setattr(environment, "_variables", lambda _: {})
    for conda, pip in ["a1", "a1", "a2", "b2"]:
        needs.write_text(pip)
        environment.activated(environment.Recipe(tmp_path / "env", [conda], has_checkout=True))
    assert (built, added) == ([["a"], ["b"]], ["1", "2", "2"])


@pytest.mark.parametrize(("display", "runs"), [(":0", "open_sample.py"), ("", "sample_job.py")])
def test_with_no_command_it_opens_a_window_only_on_a_display(monkeypatch, tmp_path, display, runs):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DISPLAY", display)
    command, _ = run.plan([], sys.executable, {})
    assert str(ROOT / "scripts" / runs) in command


@pytest.fixture
def with_driver(tmp_path, monkeypatch):
    """The stand-in for uv, and the variables of a profile that has it, beside an NVIDIA driver."""
    fake_nvidia_driver(tmp_path / "driver", monkeypatch)
    monkeypatch.delenv("ROUTE_PREDICTOR_TORCH", raising=False)
    uv = FakeUv(tmp_path / "profiles" / "default" / "route_predictor" / "uv")
    return uv, os.environ | {"QGIS_CUSTOM_CONFIG_PATH": str(tmp_path)}


def test_an_nvidia_driver_gets_the_installers_engine_once(with_driver, tmp_path):
    uv, variables = with_driver
    for _ in range(2):
        command, given = run.plan(["route-predictor", "--help"], sys.executable, variables)
    [(_, arguments, _)] = uv.calls("pip")
    assert arguments[arguments.index("--torch-backend") + 1] == "auto"
    assert command[0] == arguments[arguments.index("--python") + 1]
    assert b"import-routes" in subprocess.check_output(command, env=given, cwd=tmp_path)


def test_if_that_engine_cannot_be_had_it_says_so_and_uses_the_cpu(with_driver, capfd):
    uv, variables = with_driver
    uv.will("Failed to fetch: https://pytorch.example/torch/")
    assert run.plan(["route-predictor"], sys.executable, variables)[0] == ["route-predictor"]
    assert ["--torch-backend" in call[1] for call in uv.calls("pip")] == [True, False]
    printed = capfd.readouterr()
    assert not printed.out
    assert "Carrying on with the CPU" in printed.err
