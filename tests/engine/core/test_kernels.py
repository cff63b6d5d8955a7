import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import route_predictor_plugin

KERNEL = """
from . import constant
from .core.kernels import kernel


@kernel
def scaled(value):
    return value * constant.FACTOR
"""


@pytest.fixture
def engine(tmp_path):
    package = Path(route_predictor_plugin.__file__).parent
    copy = shutil.copytree(package, tmp_path / package.name) / "engine"
    (copy / "__init__.py").write_text("", encoding="utf-8")  # Importing Study takes a second.
    (copy / "scaling.py").write_text(KERNEL, encoding="utf-8")
    return copy


def run(engine, factor, cache):
    """The kernel's result in a new process, and whether it came from the cache."""
    (engine / "constant.py").write_text(f"FACTOR = {factor}", encoding="utf-8")
    code = (
        "from route_predictor_plugin.engine.scaling import scaled;"
        "print(scaled(1), bool(scaled.stats.cache_hits))"
    )
    variables = os.environ | {"ROUTE_PREDICTOR_CACHE": str(cache)}
    command = [sys.executable, "-B", "-c", code]
    done = subprocess.run(
        command, cwd=engine.parents[1], env=variables, input="", capture_output=True, text=True
    )
    return done.stdout.strip() or done.stderr


def test_a_constant_edited_in_another_file_is_compiled_anew(engine, tmp_path):
    cache, abandoned = tmp_path / "cache", tmp_path / "cache" / "0123456789abcdef"
    abandoned.mkdir(parents=True)
    (cache / "not ours").mkdir()
    (abandoned / "route-predictor-last-used").touch()
    os.utime(abandoned / "route-predictor-last-used", (1e9, 1e9))
    assert [run(engine, factor, cache) for factor in (2, 2, 3)] == ["2 False", "2 True", "3 False"]
    assert (abandoned.exists(), (cache / "not ours").exists()) == (False, True)


def test_a_cache_that_cannot_be_written_is_done_without(engine, tmp_path):
    (tmp_path / "a file").touch()
    assert [run(engine, factor, tmp_path / "a file") for factor in (2, 3)] == ["2 False", "3 False"]
