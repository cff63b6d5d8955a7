"""Times the dock in a real QGIS without a window, and prints the figures as JSON.

python benchmarks/dock.py --roads ROADS --gps GPS [--status FIELD=VALUE]
python benchmarks/dock.py --study STUDY [--roads ROADS]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main() -> None:
    sys.path.insert(0, str(HERE.parent / "scripts"))
    from staging import make_profile

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("--roads", "--gps", "--study"):
        parser.add_argument(name, type=os.path.abspath)
    parser.add_argument("--status", default="")
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--clicks", type=int, default=40)
    options = parser.parse_args()
    if not (options.study or (options.roads and options.gps)):
        parser.error("give --roads and --gps, or --study")
    with tempfile.TemporaryDirectory() as scratch:
        result, study = Path(scratch, "result.json"), Path(scratch, "study")
        if options.study:
            shutil.copytree(options.study, study)
        plan = vars(options) | {"folder": str(study), "result": str(result)}
        variables = os.environ | make_profile(Path(scratch))
        variables |= {"QT_QPA_PLATFORM": "offscreen", "DOCK_BENCHMARK": json.dumps(plan)}
        variables.setdefault("DISPLAY", ":0")  # QGIS will not start without it, used or not.
        script = str(HERE / "dock_driver.py")
        command = ["qgis", "--nologo", "--noversioncheck", "--noplugins", "--code", script]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        if not result.exists():
            sys.exit(done.stderr)
        print(result.read_text())


if __name__ == "__main__":
    main()
