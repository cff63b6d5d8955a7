import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from environment import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Has a screen.")]


def test_with_no_display_run_prints_the_scores_and_the_files_that_it_wrote():
    variables = {k: v for k, v in os.environ.items() if k != "DISPLAY"}
    command = [sys.executable, ROOT / "scripts" / "run.py"]
    printed = subprocess.check_output(command, env=variables, text=True)
    scores, _, files = printed.partition("Wrote:\n")
    assert re.search(r"NeuroMLR.*\d\d\.\d", scores)
    paths = [Path(line.strip()) for line in files.splitlines()]
    assert "routes.gpkg" in [path.name for path in paths]
    assert all(path.exists() for path in paths)
