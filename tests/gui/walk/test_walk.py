import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("xvfb-run"), reason="The walk needs a virtual screen."),
]


def test_qgis_survives_a_short_random_walk(trained_study):
    """In one theme, as one of the steps tries another."""
    options = [
        "--steps=120",
        "--seed=2",
        "--theme=Night Mapping",
        f"--study={trained_study.folder}",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "tests.gui.walk", *options],
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
