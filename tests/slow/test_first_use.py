import json
import subprocess
import sys
from pathlib import Path

import pytest
from build_zip import build_zip
from environment import ROOT

pytestmark = pytest.mark.slow

STOCK_QGIS = """
import pathlib, sys
from environment import activated, hand_over, stock
hand_over(["qgis", *sys.argv[2:]], activated(stock(pathlib.Path(sys.argv[1]))))
"""


def test_a_stock_qgis_goes_from_the_zip_to_predicted_routes(outside, folder):
    variables = outside | {
        "ZIP": str(build_zip(folder)),
        "SEEN": str(folder / "seen.json"),
        "ROUTE_PREDICTOR_CACHE": str(folder / "kernels"),
        "ROUTE_PREDICTOR_TORCH": "pypi",
    }
    script = Path(__file__).with_name("first_use.py")
    options = ["--nologo", "--noversioncheck", "--profiles-path", folder, "--code", script]
    # QGIS 3.40 crashes off screen, where there is no clipboard.
    screen = ["xvfb-run", "--auto-servernum"] if sys.platform == "linux" else []
    command = [*screen, sys.executable, "-c", STOCK_QGIS, folder / "qgis", *options]
    subprocess.run(command, cwd=ROOT / "scripts", env=variables, check=True, timeout=2400)
    seen = json.loads((folder / "seen.json").read_text(encoding="utf-8"))
    print(*seen["log"], sep="\n")
    assert "fault" not in seen, seen["fault"]
    assert seen["version"].startswith("3.40.")
    assert seen["was_offered"]
    assert seen["status"].startswith("Trains on")
    assert not seen["qgis_has_torch"]
    assert seen["routes"].keys() >= {"shortest", "choice", "br2", "neuromlr"}
    assert min(seen["routes"].values()) >= 0.99 * seen["routes"]["shortest"] > 100
    assert not seen["compiled_late"]
